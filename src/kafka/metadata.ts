import { metadataV12 } from '@platformatic/kafka';
import type { TopicPartition } from '../broker/records.ts';
import type { Channel } from './channel.ts';
import { type Address, addressName } from './endpoint.ts';
import { asKafkaError, check, errorName, KafkaError, kafkaError } from './error-codes.ts';

export interface Node extends Address {
  readonly nodeId: number;
}

export interface Leader {
  readonly node: Node;
  readonly epoch: number;
}

export type MetadataResponse = metadataV12.MetadataResponse;

export interface TopicMetadata {
  readonly errorCode: number;
  readonly topicId: string;
  /** By partition. A partition without a live leader has the id -1. */
  readonly leaders: readonly { readonly leaderId: number; readonly leaderEpoch: number }[];
  /** On the clock of `performance.now()`. */
  readonly fetchedAt: number;
}

/** The brokers, and who leads the partitions of the topics asked about so far. Nothing here creates a topic. */
export class Metadata {
  readonly #channel: Channel;
  readonly #bootstrap: readonly Address[];
  readonly #topics = new Map<string, TopicMetadata>();
  #nodes = new Map<number, Node>();
  #controllerId = -1;
  #contact: Address | undefined;
  #turn = Math.floor(Math.random() * 1024);
  #running: Promise<unknown> = Promise.resolve();
  #next: { readonly topics: Set<string>; readonly done: Promise<void> } | undefined;

  constructor(channel: Channel, bootstrap: readonly Address[]) {
    this.#channel = channel;
    this.#bootstrap = bootstrap;
  }

  get nodes(): Node[] {
    return [...this.#nodes.values()];
  }

  /** The broker that takes administrative requests, as of the last answer. */
  get controller(): Node | undefined {
    return this.#nodes.get(this.#controllerId);
  }

  /** One attempt at something that any broker can answer. After a failure, the next attempt goes to another. */
  async askAny<T>(ask: (address: Address) => Promise<T>): Promise<T> {
    // The bootstrap addresses stay in the round, for the day when every broker comes back under a new address.
    const candidates = this.#contact ? [] : [...this.nodes, ...this.#bootstrap];
    const contact = this.#contact ?? (candidates[this.#turn++ % candidates.length] as Address);
    this.#contact = contact;
    try {
      return await ask(contact);
    } catch (thrown) {
      const error = asKafkaError(thrown);
      if (error.kafkaName === undefined && this.#contact === contact) this.#contact = undefined;
      throw error;
    }
  }

  /** Asks this broker first from now on. */
  prefer(address: Address): void {
    this.#contact = address;
  }

  /** One attempt at the whole answer for these topics, or with null for all that the caller may describe. */
  async fetch(topics: readonly string[] | null): Promise<MetadataResponse> {
    return this.askAny(async (address) => {
      const response = await this.#channel.send(address, metadataV12.api, topics && [...topics], false, false);
      if (response.brokers.length === 0) {
        const problem = `Kafka at ${addressName(address)} is starting or stopping, and knows of no broker.`;
        throw new KafkaError('retry', 'broker-unavailable', problem, { again: 'later' });
      }
      this.learn(response);
      return response;
    });
  }

  /** One attempt to bring these topics up to date. Calls that come together share a request. */
  refresh(topics: Iterable<string>): Promise<void> {
    if (!this.#next) {
      const wanted = new Set<string>();
      const done = this.#running.then(async () => {
        this.#next = undefined;
        await this.fetch([...wanted]);
      });
      this.#running = done.catch(() => {});
      this.#next = { topics: wanted, done };
    }
    for (const topic of topics) this.#next.topics.add(topic);
    return this.#next.done;
  }

  learn({ brokers, controllerId, topics }: MetadataResponse): void {
    this.#nodes = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { nodeId, host, port }]));
    this.#controllerId = controllerId;
    const fetchedAt = performance.now();
    for (const { name, errorCode, topicId, partitions } of topics) {
      if (name === null || name === undefined) continue;
      const known = this.#topics.get(name);
      // A broker that lags behind must not take us back to an earlier leader, or to fewer partitions.
      const leaders = errorCode === 0 && known?.topicId === topicId ? [...known.leaders] : [];
      for (const { partitionIndex, leaderId, leaderEpoch } of partitions) {
        if (leaderEpoch >= (leaders[partitionIndex]?.leaderEpoch ?? -1)) {
          leaders[partitionIndex] = { leaderId, leaderEpoch };
        }
      }
      this.#topics.set(name, { errorCode, topicId, leaders, fetchedAt });
    }
  }

  topic(name: string): TopicMetadata | undefined {
    return this.#topics.get(name);
  }

  /** As of the last answer: 0 for a topic that is missing. Throws for one that is denied. */
  partitionCount(topic: string): number {
    const { errorCode = 0, leaders = [] } = this.#topics.get(topic) ?? {};
    const name = errorName(errorCode);
    if (name !== 'UNKNOWN_TOPIC_OR_PARTITION' && name !== 'INVALID_TOPIC_EXCEPTION') check(errorCode, { topic });
    return leaders.length;
  }

  leader({ topic, partition }: TopicPartition): Leader | undefined {
    const known = this.#topics.get(topic)?.leaders[partition];
    const node = known && this.#nodes.get(known.leaderId);
    return node && { node, epoch: known.leaderEpoch };
  }

  /** Why `leader` has no answer. */
  whyLeaderless({ topic, partition }: TopicPartition): KafkaError {
    const known = this.#topics.get(topic);
    if (known?.errorCode) return kafkaError(known.errorCode, { topic });
    const missing = known && known.leaders[partition] === undefined;
    return kafkaError(missing ? 'UNKNOWN_TOPIC_OR_PARTITION' : 'LEADER_NOT_AVAILABLE', { topic, partition });
  }
}
