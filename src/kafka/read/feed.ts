import { deliver, type PackedSink, type PartitionFeed, type PartitionSink } from '../../broker/broker.ts';
import { UnreadableBatchError } from '../../broker/errors.ts';
import { type LogPosition, PositionError, type PositionProblem } from '../../broker/position.ts';
import { partitionName, type TopicPartition } from '../../broker/records.ts';
import type { Codecs } from '../batch/compression.ts';
import { OverLimit } from '../batch/layout.ts';
import { asKafkaError, type KafkaError, kafkaError } from '../error-codes.ts';
import { Backoff } from '../retry.ts';
import { Chunk, type Delivery, type Position } from './chunk.ts';
import { type Fetched, RESPONSE_BYTES } from './fetch-request.ts';
import { FULL_SHARE, type Holder, type ReadAhead } from './read-ahead.ts';
import type { Backlog } from './saturation.ts';

/** The offsets at which a log starts and ends. */
export interface Bounds {
  readonly start: number;
  readonly end: number;
}

/** What a feed needs from its reader. */
export interface FeedHost {
  readonly codecs: Codecs;
  readonly readAhead: ReadAhead;
  /** It wants to be fetched for. */
  wake(feed: Feed): void;
  /** Its leader must be looked up again, after this many milliseconds. */
  relocate(feed: Feed, delay: number): void;
  forget(feed: Feed): void;
  boundsOf(feed: Feed): Promise<Bounds>;
}

/** Milliseconds of trouble that may pass before the sink hears of it, and the pause after it has. */
const QUIET_FOR = 5_000;
const PAUSE_AFTER_REPORT = 1_000;
/** Another leader may hold an undamaged copy. */
const PAUSE_AT_UNREADABLE = 10_000;

/** One open partition: where it is, what was fetched ahead for it, and the delivery of that to its sink. */
export class Feed implements PartitionFeed, TopicPartition, Holder, Backlog {
  readonly topic: string;
  readonly partition: number;
  readonly name: string;
  /** That of the topic which was read. Undefined until the first answer, unless the caller knew it. */
  expectedTopicId: string | undefined;
  /** As of the last look-up. */
  topicId = '';
  leaderEpoch = -1;
  isFetching = false;
  /** The last answer left nothing that a short fetch could get. */
  isCaughtUp = false;
  /** The last answer that had batches left more in the log. */
  isBehind = false;
  /** The log has more, and the broker had room for it but gave none: it may be slow to come from tiered storage. */
  isUnserved = false;
  /** What its next batch is likely to need. With less, it gets nothing unless it comes first in a response. */
  batchBytes = 0;
  fetchedAt = 0;
  readonly #host: FeedHost;
  readonly #sink: PartitionSink | PackedSink;
  /** After the last delivery. */
  #position: Position;
  /** After the last fetch. */
  #fetched: Position;
  /** How far the caller had read before. */
  #earlier: Position;
  /** The present leader has yet to confirm that its log reaches `#earlier`, by answering a fetch from there. */
  #isUnconfirmed = false;
  #chunks: Chunk[] = [];
  /** The last delivery's size, uncompressed. */
  #deliveredBytes = 0;
  #state: 'flowing' | 'paused' | 'closed' = 'flowing';
  #mayReadAhead = true;
  #isDeliveryDue = false;
  #backoff: Backoff | undefined;
  #unreadableAt: number | undefined;

  constructor(
    host: FeedHost,
    { topic, partition }: TopicPartition,
    offset: number,
    sink: PartitionSink | PackedSink,
    read: LogPosition = { offset },
  ) {
    this.topic = topic;
    this.partition = partition;
    this.name = partitionName(this);
    this.expectedTopicId = read.topicId;
    this.#earlier = { offset: read.offset, lastEpoch: read.leaderEpoch ?? -1 };
    this.#fetched = this.#position = read.offset === offset ? this.#earlier : { offset, lastEpoch: -1 };
    this.#host = host;
    this.#sink = sink;
  }

  /** Where the next fetch starts. An answer to a fetch from any other is stale. */
  get next(): Position {
    return this.#isUnconfirmed ? this.#earlier : this.#fetched;
  }

  locate(topicId: string, leaderEpoch: number): void {
    // An answer that is under way comes from the leader before.
    this.#earlier = { ...this.#earlier };
    this.#isUnconfirmed = this.#position.offset < this.#earlier.offset;
    this.topicId = topicId;
    this.leaderEpoch = leaderEpoch;
  }

  /** It reads one fetch ahead, also while paused, so that the network and the sink work at the same time. */
  get wantsFetch(): boolean {
    if (this.isFetching || this.#state === 'closed') return false;
    return this.#isStarving || (this.#mayReadAhead && this.#chunks.length < 2 && this.#host.readAhead.hasRoom);
  }

  get waitingBytes(): number {
    return this.#heldBytes + (this.#state === 'paused' ? this.#deliveredBytes : 0);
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
    this.#fetched = this.#position;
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
    if (fetched && fetched.errorCode !== 0) {
      this.fail(kafkaError(fetched.errorCode, this));
      return;
    }
    if (fetched?.divergesAt !== undefined) {
      if (this.#isDueToHear()) this.#end('log-truncated', Math.min(fetched.divergesAt, this.next.offset));
      return;
    }
    this.#backoff = undefined;
    if (!fetched) return;
    this.expectedTopicId = this.topicId;
    if (this.#isUnconfirmed) {
      this.#isUnconfirmed = false;
      return;
    }
    const chunk = new Chunk(fetched);
    if (chunk.end && chunk.end.offset > this.#fetched.offset) this.#fetched = chunk.end;
    const hasMore = this.next.offset < fetched.stableEnd;
    const wasCrowdedOut = responseBytes > RESPONSE_BYTES - FULL_SHARE;
    const hadRoom = responseBytes === 0 || (this.batchBytes === FULL_SHARE && !wasCrowdedOut);
    this.isUnserved = hasMore && hadRoom && fetched.bytes.length === 0;
    // Offsets with no batch behind them, as compaction leaves, must not look like a backlog that never ends either.
    this.isCaughtUp = !hasMore || this.isUnserved;
    this.isBehind = !this.isCaughtUp && (this.isBehind || !chunk.isSpent);
    if (chunk.isSpent) {
      if (!this.isCaughtUp && !wasCrowdedOut) this.batchBytes = FULL_SHARE;
      return;
    }
    this.batchBytes = Math.min(FULL_SHARE, chunk.nextBatchBytes);
    this.#chunks.push(chunk);
    this.fetchedAt = performance.now();
    if (this.#chunks.length === 1) this.#deliver();
    this.#account();
  }

  /** Fetching failed. It will be tried again, unless the position is gone. */
  fail(error: KafkaError): void {
    if (this.#state === 'closed') return;
    this.isCaughtUp = false;
    this.#backoff ??= new Backoff(QUIET_FOR);
    const delay = this.#backoff.after(error);
    this.#host.relocate(this, delay ?? PAUSE_AFTER_REPORT);
    if (delay !== undefined) return;
    this.#backoff = undefined;
    if (!this.#isDueToHear()) return;
    if (error.code === 'topic-recreated') this.#end(error.code, 0);
    else if (error.code === 'offset-out-of-range') void this.#explainRange();
    else this.#sink.error(error);
  }

  /** The sink hears of trouble in its turn. If that is not now, the same fetch is made again once all is delivered. */
  #isDueToHear(): boolean {
    this.isCaughtUp = this.#mayReadAhead = false;
    return this.#isStarving;
  }

  /** Kafka has one code for an offset before the log's start, one beyond its end, and an epoch that it never had. */
  async #explainRange(): Promise<void> {
    const { offset } = this.next;
    const bounds = await this.#host.boundsOf(this).catch(asKafkaError);
    if (!this.#isStarving || this.next.offset !== offset) return;
    if (bounds instanceof Error) this.#sink.error(bounds);
    else if (offset < bounds.start) this.#end('offset-out-of-range', bounds.start);
    else this.#end('log-truncated', Math.min(offset, bounds.end));
  }

  #end(problem: PositionProblem, resumeAt: number): void {
    const { offset } = problem === 'offset-out-of-range' ? this.#position : this.#furthest;
    this.close();
    this.#sink.error(new PositionError(problem, this, offset, resumeAt));
  }

  get #furthest(): Position {
    return this.#position.offset < this.#earlier.offset ? this.#earlier : this.#position;
  }

  get #isStarving(): boolean {
    return this.#state === 'flowing' && this.#chunks.length === 0;
  }

  #deliver(): void {
    const [chunk] = this.#chunks;
    if (!chunk || this.#state !== 'flowing') return;
    let delivery: Delivery;
    try {
      delivery = chunk.take(this.#position, this.#host.codecs, this.#sink.passesOver);
    } catch (cause) {
      this.#stopAt(chunk, cause);
      return;
    }
    const hasMoved = delivery.position !== this.#position;
    this.#position = delivery.position;
    this.#deliveredBytes = delivery.bytes;
    this.#mayReadAhead = true;
    if (chunk.isSpent) this.#chunks.shift();
    this.#goOn();
    if (!hasMoved) return;
    const { offset, lastEpoch } = this.#furthest;
    const read = { offset, topicId: this.expectedTopicId, leaderEpoch: lastEpoch < 0 ? undefined : lastEpoch };
    deliver(this.#sink, delivery.records, delivery.position.offset, chunk.stableEnd, read);
  }

  /** A batch may have been damaged on its way here, so it is fetched a second time before the sink hears of it. */
  #stopAt(chunk: Chunk, cause: unknown): void {
    const { topic, partition } = this;
    const { offset } = this.#position;
    const isRepeat = this.#unreadableAt === offset;
    this.#unreadableAt = offset;
    this.evict();
    if (!isRepeat) return;
    this.#host.relocate(this, PAUSE_AT_UNREADABLE);
    const code = cause instanceof OverLimit ? 'batch-too-large' : 'batch-corrupt';
    const resumeAt = chunk.offsetAfterNext(this.#position);
    this.#sink.error(new UnreadableBatchError(code, { topic, partition, offset, resumeAt }, cause));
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
    this.#host.readAhead.hold(this, this.#heldBytes);
  }

  get #heldBytes(): number {
    return this.#chunks.reduce((sum, { size }) => sum + size, 0);
  }
}
