import { deliver, type PackedSink, type PartitionFeed, type PartitionSink } from '../../broker/broker.ts';
import { partitionName, type TopicPartition } from '../../broker/records.ts';
import { messageOf } from '../../core/errors.ts';
import type { Codecs } from '../batch/compression.ts';
import { batchSize } from '../batch/decoder.ts';
import { KafkaError, kafkaError } from '../error-codes.ts';
import { Backoff } from '../retry.ts';
import { Chunk, type Delivery, type Position } from './chunk.ts';
import { type Fetched, RESPONSE_BYTES } from './fetch-request.ts';
import { FULL_SHARE, type Holder, type ReadAhead } from './read-ahead.ts';

/** What a feed needs from its reader. */
export interface FeedHost {
  readonly codecs: Codecs;
  readonly readAhead: ReadAhead;
  /** It wants to be fetched for. */
  wake(feed: Feed): void;
  /** Its leader must be looked up again, after this many milliseconds. */
  relocate(feed: Feed, delay: number): void;
  forget(feed: Feed): void;
}

/** Milliseconds of trouble that may pass before the sink hears of it, and the pause after it has. */
const QUIET_FOR = 5_000;
const PAUSE_AFTER_REPORT = 1_000;

/** One open partition: where it is, what was fetched ahead for it, and the delivery of that to its sink. */
export class Feed implements PartitionFeed, TopicPartition, Holder {
  readonly topic: string;
  readonly partition: number;
  readonly name: string;
  /** Where the next fetch starts. An answer to a fetch from any other is stale. */
  next: Position;
  leaderEpoch = -1;
  isFetching = false;
  /** The last answer left nothing to read. */
  isCaughtUp = false;
  /** What its next batch is likely to need. With less, it gets nothing unless it comes first in a response. */
  batchBytes = 0;
  readonly #host: FeedHost;
  readonly #sink: PartitionSink | PackedSink;
  /** After the last delivery. */
  #position: Position;
  #chunks: Chunk[] = [];
  #state: 'flowing' | 'paused' | 'closed' = 'flowing';
  #mayReadAhead = true;
  #isDeliveryDue = false;
  #backoff: Backoff | undefined;

  constructor(host: FeedHost, { topic, partition }: TopicPartition, offset: number, sink: PartitionSink | PackedSink) {
    this.topic = topic;
    this.partition = partition;
    this.name = partitionName(this);
    this.next = this.#position = { offset, lastEpoch: -1 };
    this.#host = host;
    this.#sink = sink;
  }

  /** It reads one fetch ahead, also while paused, so that the network and the sink work at the same time. */
  get wantsFetch(): boolean {
    if (this.isFetching || this.#state === 'closed') return false;
    return this.#isStarving || (this.#mayReadAhead && this.#chunks.length < 2);
  }

  pause(): void {
    if (this.#state === 'flowing') this.#state = 'paused';
  }

  resume(): void {
    if (this.#state !== 'paused') return;
    this.#state = 'flowing';
    this.#goOn();
  }

  close(): void {
    this.#state = 'closed';
    this.evict();
    this.#host.forget(this);
  }

  evict(): void {
    this.#chunks = [];
    this.next = this.#position;
    this.isCaughtUp = this.#mayReadAhead = false;
    this.#host.readAhead.hold(this, 0);
    if (this.#state === 'flowing') this.#host.wake(this);
  }

  /** By now it may be with another broker's fetcher, which has been waiting for this. */
  fetchEnded(): void {
    this.isFetching = false;
    this.#host.wake(this);
  }

  /** `fetched` is undefined if the broker had nothing new to say. `responseBytes` counts all partitions' batches. */
  receive(fetched: Fetched | undefined, responseBytes: number): void {
    if (this.#state === 'closed') return;
    const error = fetched && this.#errorIn(fetched);
    if (error) {
      this.fail(error);
      return;
    }
    this.#backoff = undefined;
    if (!fetched) return;
    const chunk = new Chunk(fetched);
    this.next = chunk.end && chunk.end.offset > this.next.offset ? chunk.end : this.next;
    // Offsets with no batch behind them, as compaction leaves, must not look like a backlog that never ends.
    this.isCaughtUp = this.next.offset >= fetched.stableEnd || responseBytes === 0;
    if (chunk.isSpent) {
      const wasCrowdedOut = responseBytes > RESPONSE_BYTES - FULL_SHARE;
      if (!this.isCaughtUp && !wasCrowdedOut) this.batchBytes = FULL_SHARE;
      return;
    }
    this.batchBytes = Math.min(FULL_SHARE, batchSize(fetched.bytes, 0));
    this.#chunks.push(chunk);
    if (this.#chunks.length === 1) this.#deliver();
    this.#account();
  }

  /** Fetching failed. It will be tried again, unless the offset is gone. */
  fail(error: KafkaError): void {
    if (this.#state === 'closed') return;
    this.isCaughtUp = false;
    this.#backoff ??= new Backoff(QUIET_FOR);
    const delay = this.#backoff.after(error);
    this.#host.relocate(this, delay ?? PAUSE_AFTER_REPORT);
    if (delay !== undefined) return;
    this.#backoff = undefined;
    // The sink hears of it in its turn: the same fetch is made again once all before it is delivered.
    this.#mayReadAhead = false;
    if (!this.#isStarving) return;
    if (error.code === 'offset-out-of-range') this.close();
    this.#sink.error(error);
  }

  get #isStarving(): boolean {
    return this.#state === 'flowing' && this.#chunks.length === 0;
  }

  #errorIn({ errorCode, divergesAt }: Fetched): KafkaError | undefined {
    if (errorCode !== 0) return kafkaError(errorCode, this);
    if (divergesAt === undefined) return undefined;
    return kafkaError('OFFSET_OUT_OF_RANGE', this, `The log has lost records that were read, from ${divergesAt} on`);
  }

  #deliver(): void {
    const [chunk] = this.#chunks;
    if (!chunk || this.#state !== 'flowing') return;
    let delivery: Delivery;
    try {
      delivery = chunk.take(this.#position, this.#host.codecs, this.#sink.passesOver);
    } catch (cause) {
      this.evict();
      const problem = `The batch at offset ${this.#position.offset} of ${this.name} cannot be read: ${messageOf(cause)}.`;
      const next = "If this goes on, check the broker's disk and the program that wrote it.";
      this.fail(new KafkaError('configure', 'batch-corrupt', problem, { next, cause }));
      return;
    }
    const hasMoved = delivery.position !== this.#position;
    this.#position = delivery.position;
    this.#mayReadAhead = true;
    if (chunk.isSpent) this.#chunks.shift();
    this.#goOn();
    if (hasMoved) deliver(this.#sink, delivery.records, delivery.position.offset, chunk.stableEnd);
  }

  /** One delivery in each turn of the event loop, so that a backlog keeps neither heartbeats nor commits waiting. */
  #goOn(): void {
    if (this.wantsFetch) this.#host.wake(this);
    if (this.#chunks.length === 0 || this.#isDeliveryDue) return;
    this.#isDeliveryDue = true;
    setImmediate(() => {
      this.#isDeliveryDue = false;
      this.#deliver();
      this.#account();
    });
  }

  #account(): void {
    this.#host.readAhead.hold(
      this,
      this.#chunks.reduce((sum, { size }) => sum + size, 0),
    );
  }
}
