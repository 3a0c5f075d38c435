import type { produceV9 } from '@platformatic/kafka';
import { type OutputRecord, partitionName } from '../../broker/records.ts';
import { messageOf } from '../../core/errors.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { type ProducerEpoch, RecordTooLarge } from '../batch/encoder.ts';
import { byTopic, groupBy } from '../by-topic.ts';
import type { Channel } from '../channel.ts';
import { asKafkaError, closedError, errorName, type KafkaError, kafkaError, unknownOutcome } from '../error-codes.ts';
import type { Metadata, Node } from '../metadata.ts';
import { Backoff } from '../retry.ts';
import type { Destination } from './destinations.ts';
import { type Batch, PartitionQueue, WINDOW } from './partition-queue.ts';
import type { ProduceApi } from './requests.ts';

/** A request takes no further batch once it has this many bytes, so that the broker works while we encode. */
const REQUEST_BYTES = 900_000;

export interface SenderOptions<R> {
  readonly metadata: Metadata;
  readonly channel: Channel;
  readonly api: ProduceApi;
  readonly epoch: ProducerEpoch;
  readonly transactionalId: string | undefined;
  /** Milliseconds: for how long the broker waits for its replicas, and for how long a stuck partition is retried. */
  readonly replicaTimeout: number;
  readonly patience: number;
  /** Every record comes here once: stored, or not for this reason. */
  settled(records: R[], error?: KafkaError): void;
  /** Outside transactions: a new producer id, for a partition whose sequence numbers can no longer be trusted. */
  renew?(): Promise<ProducerEpoch>;
}

interface Stream<R extends OutputRecord> {
  readonly queue: PartitionQueue<R>;
  node: Node | undefined;
  inFlight: number;
  /** What went wrong first. Nothing more is sent until every request has returned and this is dealt with. */
  trouble: { readonly error: KafkaError; readonly culprits: readonly number[] } | undefined;
  backoff: Backoff | undefined;
  /** How many of the queue's first records may be stored although we were not told so. */
  inDoubt: number;
  needsNewId: boolean;
}

interface Part<R extends OutputRecord> {
  readonly topic: string;
  readonly partition: number;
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

  constructor(options: SenderOptions<R>) {
    this.#options = options;
  }

  /** Queues records. `pump` sends them. */
  add(destination: Destination, partition: number, records: readonly R[]): void {
    const name = partitionName({ topic: destination.topic, partition });
    let stream = this.#streams.get(name);
    if (!stream) {
      const { epoch, transactionalId } = this.#options;
      const queue = new PartitionQueue<R>(destination, partition, epoch, transactionalId !== undefined);
      const calm = { node: undefined, inFlight: 0, trouble: undefined, backoff: undefined };
      stream = { queue, ...calm, inDoubt: 0, needsNewId: false };
      this.#streams.set(name, stream);
    }
    stream.queue.push(records);
    this.#active.add(stream);
  }

  pump(): void {
    const ready: Stream<R>[] = [];
    for (const stream of this.#active) {
      if (stream.trouble) continue;
      if (stream.queue.size === 0) this.#active.delete(stream);
      else if (stream.queue.canSend && this.#prepare(stream)) ready.push(stream);
    }
    for (const streams of groupBy(ready, ({ node }) => node?.nodeId).values()) {
      void this.#send(streams[0]?.node as Node, streams);
    }
  }

  #prepare(stream: Stream<R>): boolean {
    // Batches that are under way together must share a connection, which is what keeps them in order.
    if (stream.inFlight > 0) return true;
    const { metadata } = this.#options;
    stream.node = metadata.leader(stream.queue)?.node;
    if (stream.node && !stream.needsNewId) return true;
    stream.trouble = { error: metadata.whyLeaderless(stream.queue), culprits: [] };
    void (stream.needsNewId ? this.#renew(stream) : this.#recover(stream, stream.trouble));
    return false;
  }

  /** Sends one request, and goes on to the next as soon as this one is on the wire. */
  async #send(node: Node, streams: readonly Stream<R>[]): Promise<void> {
    const requests = this.#requestsTo.get(node.nodeId) ?? 0;
    if (requests >= WINDOW) return;
    const parts = this.#collect(streams);
    if (parts.length === 0 || this.#active.size > parts.length || parts.some(({ stream }) => stream.queue.canSend)) {
      if (parts.length < streams.length || parts.some(({ stream }) => stream.queue.canSend)) this.#pumpSoon();
    }
    if (parts.length === 0) return;

    const { channel, api, transactionalId, replicaTimeout } = this.#options;
    const topics = byTopic(parts, ({ partition, batch }) => ({ partition, bytes: batch.bytes }));
    const answers = new Map<string, produceV9.ProduceResponsePartition>();
    let failure: KafkaError | undefined;
    this.#requestsTo.set(node.nodeId, requests + 1);
    try {
      const { responses } = await channel.send(node, api, transactionalId ?? null, replicaTimeout, topics);
      for (const { name: topic, partitionResponses } of responses) {
        for (const answer of partitionResponses) answers.set(partitionName({ topic, partition: answer.index }), answer);
      }
    } catch (thrown) {
      failure = asKafkaError(thrown);
    }
    this.#requestsTo.set(node.nodeId, (this.#requestsTo.get(node.nodeId) ?? 1) - 1);
    for (const part of parts) this.#answered(part, failure ?? answers.get(partitionName(part)));
    this.pump();
  }
}
