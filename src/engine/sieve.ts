import type { PackedInput, TopicPartition } from '../broker/records.ts';
import { Envelope } from '../envelope/envelope.ts';
import { positionId } from '../envelope/ids.ts';
import { readSetback } from '../envelope/setback.ts';
import { RecentIds } from './recent-ids.ts';
import type { Runtime } from './runtime.ts';
import type { Source } from './source.ts';
import type { Arrival } from './task.ts';

/** A partition of a source, or of its retry topic, as one group reads it. */
export interface Seat {
  readonly group: string;
  readonly source: Source;
  readonly place: TopicPartition;
}

/**
 * Sorts a partition's records, in offset order, into work and the rest: duplicates, other groups' retries, and messages
 * that no handler here is for. The partition itself is the record of what was seen, so nothing else has to be stored.
 */
export class Sieve {
  readonly #seat: Seat;
  readonly #runtime: Runtime;
  readonly #seen: RecentIds | undefined;

  constructor(seat: Seat, runtime: Runtime) {
    const { source, place } = seat;
    this.#seat = seat;
    this.#runtime = runtime;
    // Retries and redrives repeat an id on purpose.
    this.#seen =
      place.topic !== source.topic || source.dedupWindow === 0 ? undefined : new RecentIds(source.dedupWindow);
  }

  /**
   * `isJudged` is for a record that an earlier owner has sorted. It may have been handled, so the window starts again
   * from it. A duplicate does not do that, or a caller that keeps repeating an id would outlast the search for its reply.
   */
  sift(input: PackedInput, now: number, isJudged: boolean): Arrival | undefined {
    const arrival = arrivalOf(this.#seat, input);
    if (!arrival) return undefined;
    const { client, messageId } = arrival;
    if (!this.#seen?.add(client ?? '', messageId, input.offset, input.timestamp, now, isJudged) || isJudged)
      return arrival;
    this.#runtime.observer?.duplicate?.(this.#seat.group, this.#seat.source, client);
    return undefined;
  }
}

/** Undefined if the record is for another group or another handler. */
export function arrivalOf({ group, source, place }: Seat, input: PackedInput): Arrival | undefined {
  const record = input.unpack();
  const setback = place.topic === source.topic ? undefined : readSetback(record.headers);
  if (setback && setback.group !== group) return undefined;
  const envelope = new Envelope(record.headers);
  const route = source.route(envelope);
  if (!route) return undefined;
  const client = source.client ?? envelope.clientId;
  const { messageId = positionId(place.topic, place.partition, record.offset) } = envelope;
  return { input, record, envelope, route, messageId, client, setback };
}
