import type { produceV9 } from '@platformatic/kafka';
import { type OutputRecord, partitionName, type TopicPartition } from '../../broker/records.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { groupBy } from '../../core/group-by.ts';
import type { ProducerEpoch } from '../batch/encoder.ts';
import { byTopic } from '../by-topic.ts';
import type { Channel } from '../channel.ts';
import { asKafkaError, closedError, errorName, type KafkaError, kafkaError } from '../error-codes.ts';
import type { Metadata, Node } from '../metadata.ts';
import type { Destination } from './destinations.ts';
import { type Batch, PartitionQueue, WINDOW } from './partition-queue.ts';
import type { ProduceApi } from './requests.ts';
import { type Settled, Stream, type Trouble } from './stream.ts';

/** A request takes no further batch once it has this many bytes, so that the broker works while we encode. */
const REQUEST_BYTES = 900_000;
/** Milliseconds for which a broker waits for its replicas. Every channel waits longer for the broker. */
const REPLICA_TIMEOUT = 4_000;
/** A broker can give these after it has appended the batch. */
const INCONCLUSIVE = new Set([
  'REQUEST_TIMED_OUT',
  'NOT_ENOUGH_REPLICAS_AFTER_APPEND',
  'NOT_LEADER_OR_FOLLOWER',
  'KAFKA_STORAGE_ERROR',
  'UNKNOWN_SERVER_ERROR',
]);

export interface SenderOptions<R> {
  readonly metadata: Metadata;
  readonly channel: Channel;
  readonly api: ProduceApi;
  readonly epoch: ProducerEpoch;
  readonly transactionalId: string | undefined;
  /** Milliseconds for which a stuck partition is retried. */
  readonly patience: number;
  readonly settled: Settled<R>;
  /** Outside transactions: a new producer id, for a partition whose sequence numbers can no longer be trusted. */
  readonly renew?: () => Promise<ProducerEpoch>;
}

interface Part<R extends OutputRecord> extends TopicPartition {
  readonly stream: Stream<R>;
  readonly batch: Batch;
}

/** Gets records to their leaders, once and in order. A partition in trouble holds up no other. */
export class Sender<R extends OutputRecord> {
  readonly #options: SenderOptions<R>;
  readonly #streams = new Map<string, Stream<R>>();
  /** Those with records, the longest unserved first. */
  readonly #active = new Set<Stream<R>>();
  readonly #requestsTo = new Map<number, number>();
  /** For each broker: settles when the latest request's batches are compressed, and those of all before it. */
  readonly #compressed = new Map<number, Promise<unknown>>();
  #isPumpDue = false;
  #abandoned: KafkaError | undefined;

  constructor(options: SenderOptions<R>) {
    this.#options = options;
  }

  /** Queues records. `pump` sends them. */
  add(destination: Destination, partition: number, records: readonly R[]): void {
    const name = partitionName({ topic: destination.topic, partition });
    let stream = this.#streams.get(name);
    if (!stream) {
      const { epoch, transactionalId, settled, patience } = this.#options;
      const queue = new PartitionQueue<R>(destination, partition, epoch, transactionalId !== undefined);
      stream = new Stream(queue, settled, patience);
      this.#streams.set(name, stream);
    }
    stream.queue.push(records);
    this.#active.add(stream);
  }

  pump(): void {
    const ready: Stream<R>[] = [];
    const end = this.#abandoned ?? (this.#options.channel.signal.aborted ? closedError() : undefined);
    for (const stream of this.#active) {
      if (end && stream.inFlight === 0) stream.fail(end);
      if (stream.queue.size === 0) this.#active.delete(stream);
      else if (!end && !stream.trouble && stream.queue.canSend && this.#prepare(stream)) ready.push(stream);
    }
    for (const streams of groupBy(ready, ({ node }) => node?.nodeId).values()) {
      void this.#send(streams[0]?.node as Node, streams);
    }
  }

  /** Takes no more batches, ever. Records are settled with this error as soon as no request of theirs is under way. */
  abandon(error: KafkaError): void {
    this.#abandoned ??= error;
    this.#pumpSoon();
  }

  #pumpSoon(): void {
    if (this.#isPumpDue) return;
    this.#isPumpDue = true;
    setImmediate(() => {
      this.#isPumpDue = false;
      this.pump();
    });
  }

  #prepare(stream: Stream<R>): boolean {
    // Batches that are under way together must go to one broker. It refuses any that arrives after a lost one.
    if (stream.inFlight > 0) return true;
    const { metadata } = this.#options;
    stream.node = metadata.leader(stream.queue)?.node;
    if (stream.node && !stream.needsNewId) return true;
    stream.trouble = { error: metadata.whyLeaderless(stream.queue) };
    void (stream.needsNewId ? this.#renew(stream) : this.#recover(stream, stream.trouble));
    return false;
  }

  async #send(node: Node, streams: readonly Stream<R>[]): Promise<void> {
    const requests = this.#requestsTo.get(node.nodeId) ?? 0;
    if (requests >= WINDOW) return;
    const parts = this.#collect(streams);
    if (parts.length === 0) return;
    if (streams.some(({ queue }) => queue.canSend)) this.#pumpSoon();

    this.#requestsTo.set(node.nodeId, requests + 1);
    const troubleOf = await this.#produce(node, parts);
    this.#requestsTo.set(node.nodeId, (this.#requestsTo.get(node.nodeId) ?? 1) - 1);
    for (const part of parts) {
      const { stream, batch } = part;
      stream.answered(batch, troubleOf(part));
      if (stream.trouble && stream.inFlight === 0) void this.#recover(stream, stream.trouble);
    }
    this.pump();
  }

  #collect(streams: readonly Stream<R>[]): Part<R>[] {
    const parts: Part<R>[] = [];
    let bytes = 0;
    for (const stream of streams) {
      if (bytes >= REQUEST_BYTES) break;
      const batch = stream.take();
      if (!batch) continue;
      parts.push({ topic: stream.queue.topic, partition: stream.queue.partition, stream, batch });
      bytes += batch.uncompressedBytes;
      this.#active.delete(stream);
      this.#active.add(stream);
    }
    return parts;
  }

  async #produce(node: Node, parts: readonly Part<R>[]): Promise<(part: Part<R>) => Trouble | undefined> {
    const { channel, api, transactionalId } = this.#options;
    let { unanswered } = channel;
    try {
      const sealed = await this.#inTurn(node, parts);
      const topics = byTopic(sealed, ({ partition, bytes }) => ({ partition, bytes }));
      unanswered = channel.unanswered;
      const { responses } = await channel.send(node, api, transactionalId ?? null, REPLICA_TIMEOUT, topics);
      const answers = new Map<string, produceV9.ProduceResponsePartition>();
      for (const { name: topic, partitionResponses } of responses) {
        for (const answer of partitionResponses) answers.set(partitionName({ topic, partition: answer.index }), answer);
      }
      return (part) => this.#troubleIn(answers.get(partitionName(part)), part);
    } catch (thrown) {
      return () => ({ error: asKafkaError(thrown), mayBeStored: channel.unanswered > unanswered });
    }
  }

  /** Gives the batches' bytes. Threads finish in any order, but a broker must get its requests in the order they were made. */
  #inTurn({ nodeId }: Node, parts: readonly Part<R>[]): Promise<(TopicPartition & { readonly bytes: Buffer })[]> {
    const own = Promise.all(
      parts.map(async ({ topic, partition, batch }) => ({ topic, partition, bytes: await batch.bytes })),
    );
    const turn = Promise.allSettled([this.#compressed.get(nodeId), own]).then(() => {});
    this.#compressed.set(nodeId, turn);
    return turn.then(() => own);
  }

  #troubleIn(answer: produceV9.ProduceResponsePartition | undefined, part: TopicPartition): Trouble | undefined {
    const name = answer ? errorName(answer.errorCode) : 'UNKNOWN_SERVER_ERROR';
    if (answer?.errorCode === 0 || name === 'DUPLICATE_SEQUENCE_NUMBER') return undefined;
    const subject = { topic: part.topic, partition: part.partition, transactionalId: this.#options.transactionalId };
    const { recordErrors = [], errorMessage } = answer ?? {};
    return {
      error: kafkaError(name, subject, recordErrors[0]?.batchIndexErrorMessage ?? errorMessage),
      culprits: recordErrors.map(({ batchIndex }) => batchIndex),
      mayBeStored: INCONCLUSIVE.has(name),
    };
  }

  async #recover(stream: Stream<R>, trouble: Trouble): Promise<void> {
    const { metadata, channel, renew } = this.#options;
    const delay = stream.recover(trouble, renew !== undefined);
    if (delay > 0) await sleep(systemClock, delay, channel.signal);
    if (delay > 0 && trouble.error.again !== 'soon' && !channel.signal.aborted) {
      // If this fails too, the next attempt meets the same trouble and counts it.
      await metadata.refresh([stream.queue.topic]).catch(() => {});
    }
    stream.trouble = undefined;
    this.#pumpSoon();
  }

  async #renew(stream: Stream<R>): Promise<void> {
    try {
      // A transaction cannot change its producer midway. Its session makes a new sender after the abort.
      if (!this.#options.renew) throw kafkaError('TRANSACTION_ABORTABLE');
      stream.queue.restart(await this.#options.renew());
      stream.needsNewId = false;
    } catch (thrown) {
      stream.fail(asKafkaError(thrown));
    }
    stream.trouble = undefined;
    this.#pumpSoon();
  }
}
