import type { PartitionSink } from '../../broker/broker.ts';
import type { PackedInput } from '../../broker/records.ts';
import type { Codecs } from '../batch/compression.ts';
import { batchSize, decodeBatch, offsetAfter, verifyBatch } from '../batch/decoder.ts';
import * as at from '../batch/layout.ts';
import type { AbortedTransaction, Fetched } from './fetch-request.ts';

/** A place in a partition. */
export interface Position {
  readonly offset: number;
  /** The leader epoch of the batch before it, or -1. */
  readonly lastEpoch: number;
}

export interface Delivery {
  readonly records: PackedInput[];
  readonly position: Position;
  /** Of their batches, uncompressed. */
  readonly bytes: number;
}

/** Small batches are delivered together, up to this many bytes once decompressed. */
const DELIVERY_BYTES = 256 * 1024;
/** The key of a marker: a version, then 0 for an abort. */
const ABORT_KEY = /^..\0\0/s;

/** The whole batches of one partition in one fetch. They stay as they came until they are taken. */
export class Chunk {
  /** Where the next fetch goes on. Undefined if there is not one whole batch. */
  readonly end: Position | undefined;
  readonly stableEnd: number;
  readonly size: number;
  /** What a fetch needs for the next batch, and to learn the size of the one after. A guess unless this one saw its start. */
  readonly nextBatchBytes: number;
  readonly #bytes: Buffer;
  /** Those that have not begun by the batches taken so far, the last first. */
  readonly #aborted: AbortedTransaction[];
  /** The producers that are inside an aborted transaction. */
  readonly #aborting = new Set<number>();
  #taken = 0;

  constructor({ bytes, aborted, stableEnd }: Pick<Fetched, 'bytes' | 'aborted' | 'stableEnd'>) {
    let [last, whole] = [-1, 0];
    for (let size = batchSize(bytes, 0); size > 0 && whole + size <= bytes.length; size = batchSize(bytes, whole)) {
      if (size >= at.RECORDS) last = whole;
      whole += size;
    }
    this.#bytes = bytes.subarray(0, whole);
    this.#aborted = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
    this.end = last < 0 ? undefined : positionAfter(bytes, last);
    this.stableEnd = stableEnd;
    this.size = bytes.length;
    this.nextBatchBytes = (batchSize(bytes, whole) || batchSize(bytes, 0)) + at.PREFIX;
  }

  get isSpent(): boolean {
    return this.#taken >= this.#bytes.length;
  }

  /** The next committed records from `from` on, of one leader epoch. It throws at a damaged batch, once all before that are taken. */
  take(from: Position, codecs: Codecs, passesOver?: PartitionSink['passesOver']): Delivery {
    let [records, position, bytes] = [[] as PackedInput[], from, 0];
    while (!this.isSpent && bytes < DELIVERY_BYTES) {
      const batch = this.#bytes.subarray(this.#taken, this.#taken + batchSize(this.#bytes, this.#taken));
      try {
        verifyBatch(batch);
        const after = positionAfter(batch, 0);
        if (position !== from && after.lastEpoch !== position.lastEpoch) break;
        if (this.#isCommitted(batch, after.offset, codecs) && after.offset > position.offset) {
          const decoded = decodeBatch(batch, position.offset, codecs, passesOver);
          if (records.length === 0) records = decoded.records;
          else for (const record of decoded.records) records.push(record);
          bytes += decoded.bytes;
          if (decoded.restAt !== undefined) return { records, bytes, position: { ...after, offset: decoded.restAt } };
        }
        if (after.offset > position.offset) position = after;
      } catch (error) {
        if (position === from) throw error;
        break;
      }
      this.#taken += batch.length;
    }
    return { records, bytes, position };
  }

  /** The offset after the batch at which `take` has thrown. */
  offsetAfterNext(from: Position): number {
    const [bytes, size] = [this.#bytes, batchSize(this.#bytes, this.#taken)];
    // Its header may be damaged too. The broker finds batches by that header, unless the next one says better.
    const claimed = size >= at.RECORDS ? offsetAfter(bytes, this.#taken) : 0;
    const next = this.#taken + size < bytes.length ? at.readInt64(bytes, this.#taken + size) : claimed;
    return Math.max(from.offset + 1, Math.min(next, this.stableEnd));
  }

  /** False for a marker, and for the records of an aborted transaction. */
  #isCommitted(batch: Buffer, end: number, codecs: Codecs): boolean {
    const attributes = batch.readInt16BE(at.ATTRIBUTES);
    const isMarker = (attributes & at.CONTROL_BIT) !== 0;
    if ((attributes & at.TRANSACTIONAL_BIT) === 0) return !isMarker;
    while ((this.#aborted.at(-1)?.firstOffset ?? end) < end) {
      this.#aborting.add((this.#aborted.pop() as AbortedTransaction).producerId);
    }
    const producerId = at.readInt64(batch, at.PRODUCER_ID);
    if (!this.#aborting.has(producerId)) return !isMarker;
    const key = isMarker && decodeBatch(batch, 0, codecs).records[0]?.unpack().key;
    if (key && ABORT_KEY.test(key.toString())) this.#aborting.delete(producerId);
    return false;
  }
}

function positionAfter(bytes: Buffer, start: number): Position {
  return { offset: offsetAfter(bytes, start), lastEpoch: bytes.readInt32BE(start + at.LEADER_EPOCH) };
}
