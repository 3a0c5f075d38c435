import type { Admin, ClusterDescription, Config } from '../../broker/admin.ts';
import { repeatsMarkers } from '../../broker/repeated-markers.ts';
import type { Topology } from '../../catalog/topology.ts';
import { DAY, formatDuration, formatSize, SECOND } from '../../core/units.ts';
import { NOTE_LIMIT } from '../../engine/index.ts';
import { error, type Finding, forAny, warning } from './finding.ts';

/** What the checks share. */
export interface Patient {
  readonly admin: Admin;
  readonly topology: Topology;
  readonly cluster: ClusterDescription;
  readonly now: number;
  /** The topics to look at. */
  readonly topics: readonly string[];
  /** The cluster is asked once, however many checks want it. */
  openTransactions: Admin['openTransactions'];
}

const TRANSACTION_TIMEOUT = 10 * SECOND;
const FULL_DISK = 0.85;

/** Brokers do not tell their version. AddPartitionsToTxn v4 came with the checks against hanging transactions in 3.6. */
export async function checkVersion({ cluster, topology }: Patient): Promise<Finding[]> {
  const { name, brokers } = topology.environment;
  const findings: Finding[] = [];
  // Every Apache Kafka with topic ids takes version 9.
  if ((cluster.apiVersions.get('Produce')?.max ?? 9) < 9) {
    const problem = 'The broker is not Apache Kafka, and the guarantees have been tested only on that.';
    findings.push(warning('other-broker', problem, 'Try your services on it under faults before you rely on it.'));
  } else if ((cluster.apiVersions.get('AddPartitionsToTxn')?.max ?? 0) < 4) {
    const problem = 'The broker is older than Kafka 3.6, so a late write can leave a transaction hanging for good.';
    findings.push(error('old-broker', problem, 'Upgrade it: millrace supports 3.6 and later.'));
  } else if (repeatsMarkers(cluster.features.get('metadata.version') ?? 0)) {
    const problem =
      'Before Kafka 3.8, restarting a broker can repeat the end of a transaction, or leave one stuck. No client can guard against all of that.';
    findings.push(
      warning('repeated-markers', problem, 'Upgrade to 3.8 or later, and raise metadata.version to match.'),
    );
  } else if ((cluster.features.get('transaction.version') ?? 0) < 2) {
    const problem = 'The cluster has version 1 of transactions, which takes more requests for each commit.';
    findings.push(
      warning('transactions-v1', problem, 'On Kafka 4.0 or later, raise the feature transaction.version to 2.'),
    );
  }
  if (cluster.brokers.length < brokers) {
    const problem = `Only ${cluster.brokers.length} of the ${brokers} brokers that ${name} is sized for are up.`;
    findings.push(warning('brokers-missing', problem, `Start the others, or correct environments.${name}.brokers.`));
  }
  return findings;
}

export async function checkControllers({ admin, cluster }: Patient): Promise<Finding[]> {
  const quorum = await admin.describeQuorum();
  if (!quorum)
    return [warning('zookeeper', 'The cluster runs with ZooKeeper, which Kafka 4 has dropped.', 'Migrate to KRaft.')];
  if (quorum.voters.length >= 3) return [];
  const problem = `${quorum.voters.length === 1 ? 'There is a single controller' : 'There are only two controllers'}`;
  const consequence = cluster.brokers.length > 1 ? 'no leader can be elected' : 'the cluster is gone';
  return [warning('single-controller', `${problem}: if one fails, ${consequence}.`, 'Run three in production.')];
}

export async function checkBrokerSettings({ admin, cluster }: Patient): Promise<Finding[]> {
  const configs = await Promise.all(cluster.brokers.map(({ id }) => admin.brokerConfig(id)));
  const byCode = new Map(configs.flatMap((config) => faultsIn(config, cluster)).map((fault) => [fault.code, fault]));
  return [...byCode.values()];
}

function faultsIn(config: Config, { brokers }: ClusterDescription): Finding[] {
  const textOf = (key: string): string => config.get(key)?.value ?? '';
  const numberOf = (key: string): number => Number.parseInt(textOf(key), 10);
  const findings: Finding[] = [];
  const note = (isFaulty: boolean, report: typeof error, code: string, key: string, effect: string, wanted: string) => {
    if (isFaulty) findings.push(report(code, `${key} is ${textOf(key)}: ${effect}.`, `Set it to ${wanted}.`));
  };
  const creation = 'auto.create.topics.enable';
  note(textOf(creation) === 'true', warning, 'auto-create', creation, 'a mistyped name becomes a topic', 'false');
  const copies = Math.min(3, brokers.length);
  for (const [code, key, loss] of [
    ['transaction-log-replicas', 'transaction.state.log.replication.factor', 'transactions'],
    ['offsets-replicas', 'offsets.topic.replication.factor', "groups' progress"],
  ] as const) {
    note(numberOf(key) < copies, error, code, key, `losing a broker can lose ${loss}`, String(copies));
    note(
      numberOf(key) > brokers.length,
      warning,
      code,
      key,
      'the topic cannot be made on so few brokers',
      String(copies),
    );
  }
  const inSync = 'transaction.state.log.min.isr';
  note(numberOf(inSync) < copies - 1, error, 'transaction-log-in-sync', inSync, 'a commit can rest on one broker', '2');
  const timeout = 'transaction.max.timeout.ms';
  const needed = `at least ${TRANSACTION_TIMEOUT}`;
  note(numberOf(timeout) < TRANSACTION_TIMEOUT, error, 'transaction-timeout', timeout, 'services cannot start', needed);
  const metadata = 'offset.metadata.max.bytes';
  const crowding = 'fewer records can be in progress at once';
  note(numberOf(metadata) < NOTE_LIMIT, warning, 'offset-metadata', metadata, crowding, String(NOTE_LIMIT));
  const retention = 'offsets.retention.minutes';
  const kept = numberOf(retention) * 60 * SECOND;
  const restart = `a service that is stopped for ${formatDuration(kept)} handles everything again`;
  note(kept < 7 * DAY, warning, 'offsets-retention', retention, restart, 'at least 10080');
  return findings;
}

export async function checkDisks({ admin }: Patient): Promise<Finding[]> {
  const dirs = await admin.logDirs();
  const offline = dirs.filter((dir) => dir.offline).map(({ broker, path }) => `${path} on broker ${broker}`);
  const full = dirs
    .filter(({ totalBytes = 0, usableBytes = 0 }) => usableBytes < totalBytes * (1 - FULL_DISK))
    .map(({ broker, usableBytes = 0 }) => `broker ${broker} (${formatSize(usableBytes)} left)`);
  return [
    ...forAny(offline, (names) => error('disk-offline', `Offline: ${names}.`, 'Replace the disk.')),
    ...forAny(full, (names) => warning('disk-full', `Over 85% full: ${names}.`, 'Add space, or see `millrace size`.')),
  ];
}
