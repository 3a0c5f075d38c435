import type { OutputRecord, TopicPartition } from '../../broker/records.ts';
import { type EncodedBatch, encodeBatch, type ProducerEpoch } from '../batch/encoder.ts';
import type { Destination } from './destinations.ts';

/** A broker remembers a producer's last five batches, and so recognises no more than that when they come again. */
export const WINDOW = 5;

export interface Batch extends EncodedBatch {
  readonly sequence: number;
}

/** One partition's records on their way to the log, with their sequence numbers. It does no I/O. */
export class PartitionQueue<R extends OutputRecord> implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  readonly destination: Destination;
  readonly #transactional: boolean;
  #epoch: ProducerEpoch;
  /** From the index `#first` on: not yet acknowledged. */
  #records: R[] = [];
  #first = 0;
  /** The first of those records, encoded. A batch is sent again byte for byte, or the broker would not know it. */
  #batches: Batch[] = [];
  #sent = 0;
  #sequence = 0;
  #anchored = false;
  /** How many of the first records go one to a batch. */
  #singly = 0;

  constructor(destination: Destination, partition: number, epoch: ProducerEpoch, transactional: boolean) {
    this.topic = destination.topic;
    this.partition = partition;
    this.destination = destination;
    this.#epoch = epoch;
    this.#transactional = transactional;
  }

  get size(): number {
    return this.#records.length - this.#first;
  }

  /** How many of the first records have been in a batch. */
  get encoded(): number {
    return this.#batches.reduce((sum, { count }) => sum + count, 0);
  }

  /** The oldest batch that is not acknowledged. */
  get head(): Batch | undefined {
    return this.#batches[0];
  }

  /**
   * A broker that does not know the producer takes any sequence number. If it refused the first batch, it would
   * then store the second ahead of it, so the first goes alone.
   */
  get canSend(): boolean {
    if (this.#sent >= (this.#anchored ? WINDOW : 1)) return false;
    return this.#sent < this.#batches.length || this.encoded < this.size;
  }

  push(records: readonly R[]): void {
    for (const record of records) this.#records.push(record);
  }

  /** The next batch to send. Throws if the first record that is in no batch yet cannot be encoded. */
  next(): Batch {
    const batch = this.#batches[this.#sent] ?? this.#encode();
    this.#sent++;
    return batch;
  }

  /** How many of the first records it takes to get to the end of this batch. */
  through(batch: Batch): number {
    return this.#batches.slice(0, this.#batches.indexOf(batch) + 1).reduce((sum, { count }) => sum + count, 0);
  }

  /** The head is stored. Gives its records. */
  acknowledge(): R[] {
    const { count } = this.#batches.shift() as Batch;
    const stored = this.#records.slice(this.#first, this.#first + count);
    this.#sent--;
    this.#first += count;
    this.#singly = Math.max(0, this.#singly - count);
    // After a long silence the broker may have forgotten us again.
    this.#anchored = this.size > 0;
    if (this.#first >= this.size) [this.#records, this.#first] = [this.#records.slice(this.#first), 0];
    return stored;
  }

  /** Starts over from the head, with the same batches. */
  rewind(): void {
    this.#sent = 0;
    this.#anchored = false;
  }

  /** Forgets the batches, none of which was stored, and takes out the records whose index `drop` picks. */
  repack(drop: (index: number) => boolean = () => false): R[] {
    const waiting = this.#records.slice(this.#first);
    this.#sequence = this.head?.sequence ?? this.#sequence;
    [this.#records, this.#first, this.#batches] = [waiting.filter((_, index) => !drop(index)), 0, []];
    this.rewind();
    return waiting.filter((_, index) => drop(index));
  }

  /** After `repack`: finds out which of the first records is at fault, when the broker has not said. */
  packSingly(count: number): void {
    this.#singly = count;
  }

  /** Takes out the record that `next` could not encode. */
  dropUnencodable(): R[] {
    return this.#records.splice(this.#first + this.encoded, 1);
  }

  /** Goes on as another producer, whose sequence numbers start at 0. */
  restart(epoch: ProducerEpoch): void {
    this.repack();
    this.#epoch = epoch;
    this.#sequence = 0;
  }

  #encode(): Batch {
    const sequence = this.#sequence;
    const { bytes, count, uncompressedBytes } = encodeBatch(this.#records, this.#first + this.encoded, {
      producerId: this.#epoch.producerId,
      producerEpoch: this.#epoch.producerEpoch,
      sequence,
      transactional: this.#transactional,
      codec: this.destination.codec,
      maxBytes: this.encoded < this.#singly ? 0 : this.destination.batchBytes,
    });
    const batch = { bytes, count, uncompressedBytes, sequence };
    this.#sequence = (sequence + count) % 2 ** 31;
    this.#batches.push(batch);
    return batch;
  }
}
