import type { API } from '@platformatic/kafka';
import type { Refusal, Refusals, WriteOptions } from '../../broker/admin.ts';
import type { TopicPartition } from '../../broker/records.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Channel } from '../channel.ts';
import type { Cluster } from '../cluster.ts';
import { errorName, kafkaError } from '../error-codes.ts';
import type { Node } from '../metadata.ts';

/** How long the controller may take over one write. The connection waits a little longer, to hear its answer. */
export const WRITE_TIMEOUT = 25_000;
/** The controller fails a whole request that would write more metadata records than this. */
const MAX_RECORDS = 10_000;
/** How long a write keeps trying without any item getting through. A mutation quota can take minutes to refill. */
const WRITE_PATIENCE = 300_000;
/** How long a write waits for the brokers to learn of it. One that has thousands of logs to create needs minutes. */
const CATCH_UP = 10_000;

const TRY_AGAIN = ['THROTTLING_QUOTA_EXCEEDED', 'NOT_CONTROLLER', 'REQUEST_TIMED_OUT'];

export interface Answer {
  readonly errorCode: number;
  readonly errorMessage: string | null | undefined;
}

export interface Write<Item> {
  /** The most metadata records that an item can cost. Default 1. */
  readonly cost?: (item: Item) => number;
  /** Gives each item's answer, in order. */
  send(node: Node, batch: Item[]): Promise<(Answer | undefined)[]>;
  /** The error that means success when an earlier attempt went unanswered, such as `TOPIC_ALREADY_EXISTS`. */
  readonly repeated?: string;
  /** Whether a broker has learnt of an item that was written. */
  known?(node: Node, item: Item): Promise<boolean>;
}

/** The ways in which administrative requests find their broker, and ride out its troubles. */
export class Session {
  readonly cluster: Cluster;
  readonly channel: Channel;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
    this.channel = cluster.channel({ requestTimeout: WRITE_TIMEOUT + 5_000 });
  }

  /** One attempt at a request that any broker can answer. */
  sendAny<Args extends unknown[], Response>(api: API<Args, Response>, ...args: NoInfer<Args>): Promise<Response> {
    return this.cluster.metadata.askAny((address) => this.channel.send(address, api, ...args));
  }

  /** The brokers that are up now. */
  async nodes(): Promise<Node[]> {
    await this.cluster.metadata.refresh([]);
    return this.cluster.metadata.nodes;
  }

  async node(id: number): Promise<Node> {
    const node = (await this.nodes()).find(({ nodeId }) => nodeId === id);
    if (!node) throw kafkaError('BROKER_NOT_AVAILABLE', {}, `Broker ${id} is not up`);
    return node;
  }

  askEvery<T>(ask: (node: Node) => Promise<T[]>): Promise<T[]> {
    return this.channel.retry(async () => (await Promise.all((await this.nodes()).map(ask))).flat());
  }

  /** Asks each leader about its partitions, and gives the answers in the partitions' order. */
  askLeaders<T>(
    partitions: readonly TopicPartition[],
    ask: (leader: Node, topics: [topic: string, partitions: number[]][]) => Promise<[TopicPartition, T][]>,
    patience?: number,
  ): Promise<T[]> {
    const { metadata } = this.cluster;
    const keyOf = ({ topic, partition }: TopicPartition): string => `${topic}/${partition}`;
    return this.channel.retry(async () => {
      await metadata.refresh(partitions.map(({ topic }) => topic));
      const byLeader = groupBy(new Map(partitions.map((one) => [keyOf(one), one])).values(), (partition) => {
        const leader = metadata.leader(partition);
        if (!leader) throw metadata.whyLeaderless(partition);
        return leader.node;
      });
      const answers = await Promise.all([...byLeader].map(([leader, led]) => ask(leader, byTopic(led))));
      const found = new Map(answers.flat().map(([partition, answer]) => [keyOf(partition), answer]));
      return partitions.map((partition) => {
        const answer = found.get(keyOf(partition));
        if (answer === undefined) throw kafkaError('LEADER_NOT_AVAILABLE', partition);
        return answer;
      });
    }, patience);
  }

  /**
   * Writes in batches that the controller accepts, and then gives the brokers time to learn of it, so that a plan made
   * straight afterwards sees it. They apply the controller's log in order, so the last item speaks for all.
   */
  async write<Item>(items: readonly Item[], write: Write<Item>, options: WriteOptions = {}): Promise<Refusals> {
    const refused = new Map<Item, Refusal>();
    let last: Item | undefined;
    for (const batch of batches(items, MAX_RECORDS, write.cost)) {
      last = (await this.#writeBatch(batch, write, refused, options)) ?? last;
    }
    const { known } = write;
    const newest = last;
    if (known && newest !== undefined && !options.validateOnly) {
      await this.untilEverywhere((node) => known(node, newest), CATCH_UP);
    }
    return items.map((item) => refused.get(item));
  }

  /** Says whether it came true in time. A broker that cannot be asked is not waited for. */
  async untilEverywhere(holds: (node: Node) => Promise<boolean>, patience: number): Promise<boolean> {
    const deadline = performance.now() + patience;
    const outcomes = this.cluster.metadata.nodes.map(async (node) => {
      for (let pause = 5; !(await holds(node).catch(() => true)); pause = Math.min(pause * 1.5, 250)) {
        if (performance.now() > deadline) return false;
        await sleep(systemClock, pause, this.channel.signal);
      }
      return true;
    });
    return (await Promise.all(outcomes)).every(Boolean);
  }

  /** Gives the item that was written last. */
  async #writeBatch<Item>(
    batch: Item[],
    write: Write<Item>,
    refused: Map<Item, Refusal>,
    { onProgress }: WriteOptions,
  ): Promise<Item | undefined> {
    const unanswered = this.channel.unanswered;
    const timedOut = new Set<Item>();
    let last: Item | undefined;
    let progressAt = performance.now();
    for (let pending = batch; ; await sleep(systemClock, 200, this.channel.signal)) {
      const sent = pending;
      const answers = await this.channel.retry(async () => write.send(await this.cluster.controller(), sent));
      const patient = performance.now() - progressAt < WRITE_PATIENCE;
      pending = sent.filter((item, index) => {
        const answer = answers[index] ?? { errorCode: -1, errorMessage: 'The answer did not mention it.' };
        const code = errorName(answer.errorCode);
        if (code === 'REQUEST_TIMED_OUT') timedOut.add(item);
        if (patient && TRY_AGAIN.includes(code)) return true;
        const ours = code === write.repeated && (timedOut.has(item) || this.channel.unanswered > unanswered);
        if (answer.errorCode === 0 || ours) last = item;
        else refused.set(item, refusalOf(answer));
        return false;
      });
      if (pending.length < sent.length) progressAt = performance.now();
      onProgress?.(sent.length - pending.length);
      if (pending.length === 0) return last;
    }
  }
}

function refusalOf({ errorCode, errorMessage }: Answer): Refusal {
  const code = errorName(errorCode);
  if (code.endsWith('_AUTHORIZATION_FAILED')) return { code, message: 'This principal may not make that change.' };
  return { code, message: errorMessage || kafkaError(errorCode).message };
}

export function* batches<Item>(
  items: readonly Item[],
  limit: number,
  cost: (item: Item) => number = () => 1,
): Generator<Item[]> {
  let batch: Item[] = [];
  let total = 0;
  for (const item of items) {
    if (batch.length > 0 && total + cost(item) > limit) {
      yield batch;
      batch = [];
      total = 0;
    }
    batch.push(item);
    total += cost(item);
  }
  if (batch.length > 0) yield batch;
}

function byTopic(partitions: readonly TopicPartition[]): [topic: string, partitions: number[]][] {
  return [...groupBy(partitions, ({ topic }) => topic)].map(([topic, some]) => [
    topic,
    some.map((one) => one.partition),
  ]);
}

/** The answers in the order of `keys`: a broker may give them in any. */
export function inOrder<T>(
  keys: readonly string[],
  answers: readonly T[],
  keyOf: (answer: T) => string,
): (T | undefined)[] {
  const byKey = new Map(answers.map((answer) => [keyOf(answer), answer]));
  return keys.map((key) => byKey.get(key));
}
