import { expect, test } from 'vitest';
import { NOON, shopDocument } from '../../../test/support/operations/system.fixture.ts';
import { BrokerError } from '../../broker/errors.ts';
import { defineCatalog } from '../../catalog/load.ts';
import { Topology } from '../../catalog/topology.ts';
import { diagnose } from './doctor.ts';

const topology = new Topology(defineCatalog(shopDocument({ dev: { brokers: 3 } })), 'dev');
const configOf = (values) => new Map(Object.entries(values).map(([key, value]) => [key, { value: String(value) }]));

/** Three sound brokers, but for `faults`. */
function examine(faults = {}) {
  const { brokers = 3, voters = 3, apiVersion = 5, transactions = 2, producer, open = [], without, disk } = faults;
  const partition = { leader: 1, replicas: [1, 2, 3], inSync: [1, 2, 3] };
  const describe = (name) => ({
    name,
    partitions: [{ ...partition, ...(name.startsWith('__') ? faults.internal : faults.partition) }],
  });
  const admin = {
    describeCluster: async () => ({
      brokers: Array.from({ length: brokers }, (_, id) => ({ id })),
      features: new Map([
        ['transaction.version', transactions],
        ['metadata.version', faults.metadata ?? 20],
      ]),
      apiVersions: new Map([
        ['AddPartitionsToTxn', { max: apiVersion }],
        ['Produce', { max: faults.produce ?? 9 }],
      ]),
    }),
    describeQuorum: async () => (voters > 0 ? { voters: Array(voters).fill({}) } : undefined),
    brokerConfig: async () => configOf({ 'auto.create.topics.enable': false, ...faults.broker }),
    logDirs: async () => [{ broker: 1, path: '/data', totalBytes: 100, usableBytes: 50, ...disk }],
    topics: async (names) => new Map(names.filter((name) => name !== without).map((name) => [name, describe(name)])),
    topicConfigs: async (names) =>
      new Map(names.map((name) => [name, configOf({ ...topology.topic(name).config, ...faults.topic })])),
    producers: async (partitions) =>
      partitions.map(({ topic }) => (producer && topic === (faults.on ?? topology.resolvedTopic) ? [producer] : [])),
    openTransactions: async () => open,
    obstacles: async () => faults.obstacles ?? [],
    ...faults.admin,
  };
  return diagnose({ admin, topology, clock: { now: () => NOON } });
}

const openFor = (milliseconds) => ({ producerId: 5n, openSince: 40, lastWrite: NOON - milliseconds });

function transaction(state, age, transactionalId = topology.outboxTransactionalId('till')) {
  return { transactionalId, producerId: 5n, state, startedAt: NOON - age, timeout: 4000 };
}

test.each([
  [{}, []],
  [{ apiVersion: 3 }, ['error old-broker']],
  [{ apiVersion: 3, produce: 7 }, ['warning other-broker']],
  [
    { obstacles: [new BrokerError('retry', 'broker-unreachable', 'Broker 2 is silent.')] },
    ['error broker-unreachable'],
  ],
  [{ transactions: 0 }, ['warning transactions-v1']],
  [{ transactions: 0, metadata: 19 }, ['warning repeated-markers']],
  [{ brokers: 2 }, ['warning brokers-missing']],
  [{ voters: 0 }, ['warning zookeeper']],
  [{ voters: 1 }, ['warning single-controller']],
  [{ broker: { 'auto.create.topics.enable': true } }, ['warning auto-create']],
  [{ broker: { 'transaction.state.log.replication.factor': 1 } }, ['error transaction-log-replicas']],
  [{ broker: { 'offsets.topic.replication.factor': 5 } }, ['warning offsets-replicas']],
  [{ broker: { 'transaction.state.log.min.isr': 1 } }, ['error transaction-log-in-sync']],
  [{ broker: { 'transaction.max.timeout.ms': 5000 } }, ['error transaction-timeout']],
  [{ broker: { 'offset.metadata.max.bytes': 512 } }, ['warning offset-metadata']],
  [{ broker: { 'offsets.retention.minutes': 1440 } }, ['warning offsets-retention']],
  [{ disk: { usableBytes: 5 } }, ['warning disk-full']],
  [{ disk: { offline: true } }, ['error disk-offline']],
  [{ without: topology.resolvedTopic }, ['error topic-missing']],
  [{ partition: { replicas: [1], inSync: [1] } }, ['error too-few-replicas']],
  [{ partition: { leader: undefined } }, ['error no-leader']],
  [{ partition: { inSync: [1] } }, ['error writes-stopped', 'warning under-replicated']],
  [{ internal: { replicas: [1], inSync: [1] } }, ['error internal-replicas']],
  [{ topic: { 'min.insync.replicas': 1 } }, ['error min-in-sync']],
  [{ topic: { 'min.insync.replicas': 3 } }, ['warning no-spare-replica']],
  [{ topic: { 'unclean.leader.election.enable': true } }, ['error unclean-election']],
  [{ topic: { 'cleanup.policy': 'compact,delete' } }, ['error not-compacted']],
  [{ producer: openFor(1000) }, []],
  [{ producer: { ...openFor(3_600_000), openSince: undefined } }, []],
  [{ producer: openFor(60_000) }, ['warning long-transaction']],
  [{ producer: openFor(3_600_000) }, ['error hanging-transaction']],
  [{ producer: openFor(3_600_000), on: '__consumer_offsets' }, ['error hanging-transaction']],
  [{ producer: openFor(0), open: [transaction('Ongoing', 3_600_000)] }, ['warning long-transaction']],
  [{ open: [transaction('PrepareCommit', 1000)] }, []],
  [{ open: [transaction('PrepareCommit', 60_000)] }, ['warning stuck-transaction']],
  [{ open: [transaction('PrepareCommit', 60_000, 'theirs')] }, []],
  [{ producer: openFor(0), open: [transaction('PrepareAbort', 60_000, 'theirs')] }, ['error stuck-transaction']],
])('%o gives %o', async (faults, expected) => {
  const { findings, skipped } = await examine(faults);
  expect([findings.map(({ severity, code }) => `${severity} ${code}`), skipped]).toEqual([expected, []]);
});

test('a check that is denied is named with the right that it needs, and the others still run', async () => {
  const brokerConfig = () => Promise.reject(new BrokerError('configure', 'cluster-denied', 'Denied.'));
  expect(await examine({ voters: 1, admin: { brokerConfig } })).toMatchObject({
    findings: [{ code: 'single-controller' }],
    skipped: [{ check: 'broker settings', reason: 'It needs DescribeConfigs on the cluster.' }],
  });
});
