import { createPartitionsV3, createTopicsV7, deleteTopicsV6, listOffsetsV7, metadataV12 } from '@platformatic/kafka';
import type { Extent, NewTopic, Refusals, TopicDescription, WriteOptions } from '../../broker/admin.ts';
import type { TopicPartition } from '../../broker/records.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { check, errorName, kafkaError } from '../error-codes.ts';
import type { Node } from '../metadata.ts';
import { inOrder, type Session, WRITE_TIMEOUT } from './session.ts';

type Sized = { readonly name: string; readonly partitions: number };

const MISSING = ['UNKNOWN_TOPIC_OR_PARTITION', 'INVALID_TOPIC_EXCEPTION'];
const SERVING_PATIENCE = 120_000;
const PATIENCE_PER_LOG = 50;

export function describeTopics(session: Session, names?: readonly string[]): Promise<Map<string, TopicDescription>> {
  return session.channel.retry(async () => {
    const { topics } = await session.sendAny(metadataV12.api, names ? [...new Set(names)] : null, false, false);
    const found = new Map<string, TopicDescription>();
    for (const { name, errorCode, topicId, isInternal, partitions } of topics) {
      if (!name || MISSING.includes(errorName(errorCode))) continue;
      check(errorCode, { topic: name });
      const described = partitions
        .sort((a, b) => a.partitionIndex - b.partitionIndex)
        .map(({ leaderId, replicaNodes, isrNodes }) => ({
          leader: leaderId < 0 ? undefined : leaderId,
          replicas: replicaNodes,
          inSync: isrNodes,
        }));
      found.set(name, { name, id: topicId, internal: isInternal, partitions: described });
    }
    return found;
  });
}

async function knows({ channel }: Session, node: Node, topics: readonly Sized[]): Promise<boolean> {
  const names = topics.map(({ name }) => name);
  const response = await channel.send(node, metadataV12.api, names, false, false);
  return inOrder(names, response.topics, ({ name }) => name ?? '').every(
    (found, at) =>
      // A principal may be allowed to create what it may not describe.
      errorName(found?.errorCode ?? 0) === 'TOPIC_AUTHORIZATION_FAILED' ||
      (found?.partitions.length ?? 0) >= (topics[at]?.partitions ?? 0),
  );
}

export function createTopics(session: Session, topics: readonly NewTopic[], options?: WriteOptions): Promise<Refusals> {
  const send = async (node: Node, batch: NewTopic[]) => {
    const requests = batch.map(({ name, partitions, replicas, config }) => ({
      name,
      numPartitions: partitions,
      replicationFactor: replicas,
      assignments: [],
      configs: Object.entries(config).map(([key, value]) => ({ name: key, value })),
    }));
    const validateOnly = options?.validateOnly ?? false;
    const response = await session.channel.send(node, createTopicsV7.api, requests, WRITE_TIMEOUT, validateOnly);
    return inOrder(batch.map(nameOf), response.topics, nameOf);
  };
  // One record is the topic's own. A minimum of in-sync replicas can cost another, which clears eligible leaders.
  const cost = ({ partitions, config }: NewTopic): number => 2 + partitions + Object.keys(config).length;
  const known = (node: Node, topic: NewTopic) => knows(session, node, [topic]);
  return session.write(topics, { send, cost, known, repeated: 'TOPIC_ALREADY_EXISTS' }, options);
}

export function growTopics(session: Session, topics: readonly Sized[], options?: WriteOptions): Promise<Refusals> {
  const send = async (node: Node, batch: Sized[]) => {
    const requests = batch.map(({ name, partitions }) => ({ name, count: partitions, assignments: null }));
    const validateOnly = options?.validateOnly ?? false;
    const { results } = await session.channel.send(node, createPartitionsV3.api, requests, WRITE_TIMEOUT, validateOnly);
    return inOrder(batch.map(nameOf), results, nameOf);
  };
  const known = (node: Node, topic: Sized) => knows(session, node, [topic]);
  const cost = ({ partitions }: Sized): number => partitions;
  return session.write(topics, { send, known, cost, repeated: 'INVALID_PARTITIONS' }, options);
}

export function deleteTopics(session: Session, ids: readonly string[]): Promise<Refusals> {
  return session.write(ids, {
    repeated: 'UNKNOWN_TOPIC_ID',
    async send(node, batch) {
      const requests = batch.map((topicId) => ({ name: null, topicId }));
      const { responses } = await session.channel.send(node, deleteTopicsV6.api, requests, WRITE_TIMEOUT);
      return inOrder(batch, responses, ({ topicId }) => topicId);
    },
    async known(node, id) {
      const { topics } = await session.channel.send(node, metadataV12.api, [{ topicId: id, name: null }], false, false);
      return topics.every(({ errorCode }) => errorCode !== 0);
    },
  });
}

const nameOf = ({ name }: { readonly name: string }): string => name;

export async function untilServed(session: Session, topics: readonly Sized[]): Promise<void> {
  const partitions = topics.reduce((sum, topic) => sum + topic.partitions, 0);
  const deadline = performance.now() + SERVING_PATIENCE + partitions * PATIENCE_PER_LOG;
  // Asking about every topic again and again would take the processor from a broker that is creating their logs.
  if (topics.length > 1) await served(session, topics.slice(-1), deadline);
  if (topics.length > 0) await served(session, topics, deadline);
}

async function served(session: Session, topics: readonly Sized[], deadline: number): Promise<void> {
  if (!(await session.untilEverywhere((node) => knows(session, node, topics), deadline - performance.now()))) {
    throw kafkaError('BROKER_NOT_AVAILABLE', {}, 'A broker has still not learnt of the new topics');
  }
  // A broker names itself the leader some time before it has the log. Only an answer from the log shows that it does.
  const partitions = topics.flatMap(({ name, partitions }) =>
    Array.from({ length: partitions }, (_, partition) => ({ topic: name, partition })),
  );
  for (; ; await sleep(systemClock, 100, session.channel.signal)) {
    try {
      await listOffsets(session, partitions, LATEST);
      return;
    } catch (error) {
      const { code, remedy } = error as { code?: string; remedy?: string };
      if (session.channel.signal.aborted || performance.now() > deadline) throw error;
      if (code !== 'topic-missing' && remedy !== 'retry') throw error;
    }
  }
}

const LATEST = -1n;
const EARLIEST = -2n;
const HIGHEST_TIMESTAMP = -3n;

export async function extents(session: Session, partitions: readonly TopicPartition[]): Promise<Extent[]> {
  const earliest = await listOffsets(session, partitions, EARLIEST);
  const newest = await listOffsets(session, partitions, HIGHEST_TIMESTAMP);
  const ends = await listOffsets(session, partitions, LATEST);
  return ends.map(({ offset: end }, at) => {
    const start = earliest[at]?.offset ?? 0;
    const { timestamp = -1 } = newest[at] ?? {};
    return { earliest: start, end, newest: timestamp >= 0 && start < end ? timestamp : undefined };
  });
}

function listOffsets(
  session: Session,
  partitions: readonly TopicPartition[],
  timestamp: bigint,
): Promise<{ offset: number; timestamp: number }[]> {
  return session.askLeaders(partitions, async (leader, topics) => {
    const request = topics.map(([name, indexes]) => ({
      name,
      partitions: indexes.map((partitionIndex) => ({ partitionIndex, currentLeaderEpoch: -1, timestamp })),
    }));
    const response = await session.channel.send(leader, listOffsetsV7.api, -1, 0, request);
    return response.topics.flatMap(({ name, partitions: answers }) =>
      answers.map((answer): [TopicPartition, { offset: number; timestamp: number }] => {
        const partition = { topic: name, partition: answer.partitionIndex };
        check(answer.errorCode, partition);
        return [partition, { offset: Number(answer.offset), timestamp: Number(answer.timestamp) }];
      }),
    );
  });
}
