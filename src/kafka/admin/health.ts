import {
  describeLogDirsV4,
  describeProducersV0,
  describeQuorumV0,
  describeTransactionsV0,
  listTransactionsV0,
} from '@platformatic/kafka';
import type { ClusterDescription, LogDir, OpenTransaction, ProducerState, Quorum } from '../../broker/admin.ts';
import type { TopicPartition } from '../../broker/records.ts';
import { check, errorName, kafkaError } from '../error-codes.ts';
import { versionsOf } from '../first-contact.ts';
import { supports, type Versions } from '../versions.ts';
import type { Session } from './session.ts';

const versions = ({ cluster, channel }: Session): Promise<Versions> =>
  cluster.metadata.askAny((address) => versionsOf(channel, address));

export function describeCluster(session: Session): Promise<ClusterDescription> {
  return session.channel.retry(async () => {
    const [{ clusterId, brokers }, { finalizedFeatures, apiKeys }] = await Promise.all([
      session.cluster.metadata.fetch([]),
      versions(session),
    ]);
    return {
      id: clusterId ?? '',
      brokers: brokers
        .map(({ nodeId, host, port, rack }) => ({ id: nodeId, host, port, rack: rack ?? undefined }))
        .sort((a, b) => a.id - b.id),
      features: new Map(finalizedFeatures?.map(({ name, maxVersionLevel }) => [name, maxVersionLevel])),
      apiVersions: new Map(
        apiKeys.map(({ apiKey, name, minVersion, maxVersion }) => [
          name ?? String(apiKey),
          { min: minVersion, max: maxVersion },
        ]),
      ),
    };
  });
}

export function describeQuorum(session: Session): Promise<Quorum | undefined> {
  return session.channel.retry(async () => {
    if (!supports(await versions(session), describeQuorumV0.api)) return undefined;
    const request = [{ topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] }];
    const { errorCode, topics } = await session.sendAny(describeQuorumV0.api, request);
    check(errorCode);
    const log = topics[0]?.partitions[0];
    if (!log) throw kafkaError('LEADER_NOT_AVAILABLE');
    check(log.errorCode);
    const voters = log.currentVoters.map(({ replicaId, logEndOffset }) => ({
      id: replicaId,
      lag: Math.max(0, Number(log.highWatermark - logEndOffset)),
    }));
    return { leader: log.leaderId, voters };
  });
}

const known = (value: bigint): number | undefined => (value < 0n ? undefined : Number(value));

export function logDirs(session: Session): Promise<LogDir[]> {
  return session.askEvery(async (node) => {
    const { errorCode, results } = await session.channel.send(node, describeLogDirsV4.api, null);
    check(errorCode);
    return results.map((dir) => ({
      broker: node.nodeId,
      path: dir.logDir,
      offline: dir.errorCode !== 0,
      totalBytes: known(dir.totalBytes),
      usableBytes: known(dir.usableBytes),
      replicas: dir.topics.flatMap(({ name, partitions }) =>
        partitions.map(({ partitionIndex, partitionSize }) => ({
          topic: name,
          partition: partitionIndex,
          bytes: Number(partitionSize),
        })),
      ),
    }));
  });
}

const OPEN = ['Ongoing', 'PrepareCommit', 'PrepareAbort'];

export function openTransactions(session: Session): Promise<OpenTransaction[]> {
  return session.askEvery(async (node) => {
    const states = OPEN as Parameters<typeof listTransactionsV0.createRequest>[0];
    const listed = await session.channel.send(node, listTransactionsV0.api, states, [], -1n, null);
    check(listed.errorCode);
    const ids = listed.transactionStates.map(({ transactionalId }) => transactionalId);
    if (ids.length === 0) return [];
    const { transactionStates } = await session.channel.send(node, describeTransactionsV0.api, ids);
    return transactionStates.flatMap(({ errorCode, transactionalId, transactionState: state, ...transaction }) => {
      if (errorName(errorCode) !== 'TRANSACTIONAL_ID_NOT_FOUND') check(errorCode, { transactionalId });
      // Most have ended between the two requests.
      if (!OPEN.includes(state)) return [];
      return {
        transactionalId,
        producerId: transaction.producerId,
        state,
        startedAt: Number(transaction.transactionStartTimeMs),
        timeout: transaction.transactionTimeoutMs,
        partitions: transaction.topics.flatMap(({ topic, partitions }) =>
          partitions.map((partition) => ({ topic, partition })),
        ),
      };
    });
  });
}

export function producers(session: Session, partitions: readonly TopicPartition[]): Promise<ProducerState[][]> {
  return session.askLeaders(partitions, async (leader, topics) => {
    const request = topics.map(([name, partitionIndexes]) => ({ name, partitionIndexes }));
    const response = await session.channel.send(leader, describeProducersV0.api, request);
    return response.topics.flatMap(({ name, partitions: answers }) =>
      answers.map(({ partitionIndex, errorCode, errorMessage, activeProducers }): [TopicPartition, ProducerState[]] => {
        const partition = { topic: name, partition: partitionIndex };
        check(errorCode, partition, errorMessage);
        const states = activeProducers.map(({ producerId, producerEpoch, lastTimestamp, currentTxnStartOffset }) => ({
          producerId,
          epoch: producerEpoch,
          lastWrite: Number(lastTimestamp),
          openSince: known(currentTxnStartOffset),
        }));
        return [partition, states];
      }),
    );
  });
}
