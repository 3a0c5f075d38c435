import type { OutputRecord } from '../../broker/records.ts';
import { messageOf } from '../../core/errors.ts';
import { RecordTooLarge } from '../batch/encoder.ts';
import { KafkaError, unknownOutcome } from '../error-codes.ts';
import type { Node } from '../metadata.ts';
import { Backoff } from '../retry.ts';
import type { Batch, PartitionQueue } from './partition-queue.ts';

/** Every record comes here once: stored, or not for this reason. */
export type Settled<R> = (records: R[], error?: KafkaError) => void;

export interface Trouble {
  readonly error: KafkaError;
  /** The records that the broker named, by their index in the batch. */
  readonly culprits?: readonly number[];
  /** Whether the batch may be in the log all the same. */
  readonly mayBeStored?: boolean;
}

/** What becomes of one partition's batches, given the broker's answers. It does no I/O. */
export class Stream<R extends OutputRecord> {
  readonly queue: PartitionQueue<R>;
  /** Where the batches under way went. */
  node: Node | undefined;
  inFlight = 0;
  /** What went wrong first. Nothing more is sent until every request has returned and this is dealt with. */
  trouble: Trouble | undefined;
  /** The broker's sequence number for this producer can no longer be told. */
  needsNewId = false;
  readonly #settled: Settled<R>;
  readonly #patience: number;
  #backoff: Backoff | undefined;
  /** How many of the queue's first records may be stored although we were not told so. */
  #inDoubt = 0;

  constructor(queue: PartitionQueue<R>, settled: Settled<R>, patience: number) {
    this.queue = queue;
    this.#settled = settled;
    this.#patience = patience;
  }

  /** The next batch to send, if there is one. A record that cannot be encoded is refused on the way. */
  take(): Batch | undefined {
    while (this.queue.canSend) {
      try {
        const batch = this.queue.next();
        this.inFlight++;
        return batch;
      } catch (cause) {
        const code = cause instanceof RecordTooLarge ? 'record-too-large' : 'record-invalid';
        const problem = `A record for the topic "${this.queue.topic}" cannot be written: ${messageOf(cause)}.`;
        this.#settled(this.queue.dropUnencodable(), new KafkaError('withhold', code, problem, { cause }));
      }
    }
    return undefined;
  }

  answered(batch: Batch, trouble?: Trouble): void {
    this.inFlight--;
    const isHead = batch === this.queue.head;
    if (isHead && !trouble) {
      this.#inDoubt = Math.max(0, this.#inDoubt - batch.count);
      this.#backoff = undefined;
      this.#settled(this.queue.acknowledge());
      return;
    }
    if (!trouble || trouble.mayBeStored) this.#inDoubt = Math.max(this.#inDoubt, this.queue.through(batch));
    // Only the head's answer says what is wrong. A later batch is out of sequence merely for coming after it.
    if (isHead) this.trouble = trouble;
    else this.trouble ??= { error: overtaken() };
  }

  /**
   * Deals with the trouble once nothing is in flight, and gives the milliseconds to wait before going on.
   * With `canRenew`, a lost sequence is mended by a new producer id.
   */
  recover({ error, culprits = [] }: Trouble, canRenew: boolean): number {
    this.queue.rewind();
    // Packing anew gives a sequence number to other records, so no earlier batch with that number may still arrive.
    if (error.remedy === 'withhold' && this.#inDoubt === 0) {
      this.#shed(error, culprits);
      return 0;
    }
    this.#backoff ??= new Backoff(this.#patience);
    if (error.remedy === 'withhold' || (error.remedy === 'restore' && canRenew)) {
      this.#failInDoubt(error);
      this.needsNewId = true;
      const delay = this.#backoff.after({ again: 'later' });
      if (delay !== undefined && canRenew) return delay;
    }
    const delay = this.#backoff.after(error);
    if (delay === undefined) this.fail(error.remedy === 'withhold' ? overtaken() : error);
    return delay ?? 0;
  }

  /** Gives up every record. Nothing may be in flight. */
  fail(error: KafkaError): void {
    this.#failInDoubt(error);
    this.#backoff = undefined;
    const unstored = this.queue.repack(() => true);
    if (unstored.length > 0) this.#settled(unstored, error);
  }

  #failInDoubt(error: KafkaError): void {
    const count = this.#inDoubt;
    if (count === 0) return;
    this.#inDoubt = 0;
    this.needsNewId = true;
    const doubtful = this.queue.repack((index) => index < count);
    this.#settled(doubtful, unknownOutcome(`A record for the topic "${this.queue.topic}"`, error));
  }

  /** Refuses only records that the broker has named or was given alone. Any other batch is split and sent again. */
  #shed(error: KafkaError, culprits: readonly number[]): void {
    const { queue } = this;
    const { count, uncompressedBytes } = queue.head as Batch;
    const named = new Set(count === 1 ? [0] : culprits.filter((index) => index >= 0 && index < count));
    const refused = queue.repack((index) => named.has(index));
    if (refused.length > 0) this.#settled(refused, error);
    else if (error.code !== 'record-too-large') queue.packSingly(count);
    else queue.destination.batchBytes = Math.min(queue.destination.batchBytes, uncompressedBytes >> 1);
  }
}

function overtaken(): KafkaError {
  return new KafkaError('retry', 'broker-unavailable', 'A connection broke between two batches.', { again: 'later' });
}
