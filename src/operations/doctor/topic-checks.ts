import type { OpenTransaction, PartitionDescription } from '../../broker/admin.ts';
import { partitionName, type TopicPartition } from '../../broker/records.ts';
import { formatDuration, MINUTE, SECOND } from '../../core/units.ts';
import type { Patient } from './cluster-checks.ts';
import { error, type Finding, forAny, warning } from './finding.ts';

type Partition = TopicPartition & PartitionDescription;

const APPLY = 'Run `millrace plan`, then `millrace apply`.';
/** millrace's own transactions are aborted within 20 s. By default a broker lets none live beyond 15 minutes. */
const LONG_OPEN = 30 * SECOND;
const HANGING = 15 * MINUTE;
const RELOAD =
  'If all its partitions have enough in-sync replicas, restart the broker that coordinates it, which kafka-transactions list names.';

async function partitionsOf({ admin }: Patient, names: readonly string[]): Promise<Partition[]> {
  return [...(await admin.topics(names)).values()].flatMap(({ name: topic, partitions }) =>
    partitions.map((description, partition) => ({ topic, partition, ...description })),
  );
}

const topicsOf = (partitions: readonly Partition[]): string[] => [...new Set(partitions.map(({ topic }) => topic))];

export async function checkReplicas(patient: Patient): Promise<Finding[]> {
  const { topology } = patient;
  const partitions = await partitionsOf(patient, patient.topics);
  const present = new Set(topicsOf(partitions));
  const missing = patient.topics.filter((name) => !present.has(name));
  const thin = partitions.filter(({ topic, replicas }) => replicas.length < (topology.topic(topic)?.replicas ?? 0));
  const single = partitions.filter(({ replicas }) => replicas.length === 1 && topology.environment.replicas === 1);
  return [
    ...forAny(missing, (names) => error('topic-missing', `Missing: ${names}.`, APPLY)),
    ...forAny(topicsOf(thin), (names) =>
      error('too-few-replicas', `Fewer replicas than the catalog says: ${names}.`, APPLY),
    ),
    ...forAny(topicsOf(single), () =>
      warning('one-replica', 'Topics have one replica: a lost disk loses messages.', 'Use three in production.'),
    ),
    ...healthOf(partitions),
  ];
}

/** What the broker's settings say counts only when these two are made. */
export async function checkKafkasTopics(patient: Patient): Promise<Finding[]> {
  const partitions = await partitionsOf(patient, ['__consumer_offsets', '__transaction_state']);
  const copies = Math.min(3, patient.cluster.brokers.length);
  const thin = topicsOf(partitions.filter(({ replicas }) => replicas.length < copies));
  const next = 'Reassign its partitions with kafka-reassign-partitions.';
  return [
    ...forAny(thin, (names) => error('internal-replicas', `Fewer than ${copies} replicas: ${names}.`, next)),
    ...healthOf(partitions),
  ];
}

function healthOf(partitions: readonly Partition[]): Finding[] {
  const offline = partitions.filter(({ leader }) => leader === undefined);
  const behind = partitions.filter(
    ({ leader, replicas, inSync }) => leader !== undefined && inSync.length < replicas.length,
  );
  const next = 'Start or repair the brokers that hold them.';
  return [
    ...forAny(offline.map(partitionName), (names) => error('no-leader', `No leader: ${names}.`, next)),
    ...forAny(behind.map(partitionName), (names) =>
      warning('under-replicated', `A replica is out of sync: ${names}.`, next),
    ),
  ];
}

export async function checkTopicSettings(patient: Patient): Promise<Finding[]> {
  const [least, unclean, policy] = ['min.insync.replicas', 'unclean.leader.election.enable', 'cleanup.policy'];
  const { admin, topology } = patient;
  const partitions = await partitionsOf(patient, patient.topics);
  const configs = await admin.topicConfigs(topicsOf(partitions), new Set([least, unclean, policy]));
  const setting = (topic: string, key: string): string => configs.get(topic)?.get(key)?.value ?? '';
  const where = (isFaulty: (partition: Partition, needed: number) => boolean): string[] =>
    topicsOf(partitions.filter((partition) => isFaulty(partition, Number(setting(partition.topic, least)))));
  const isCompacted = (topic: string): boolean => setting(topic, policy) === 'compact';
  const controlling = topology.systemTopics;
  return [
    ...forAny(
      where(({ replicas }, needed) => replicas.length >= 3 && needed < 2),
      (names) => error('min-in-sync', `${least} is 1, so a write can rest on one broker: ${names}.`, APPLY),
    ),
    ...forAny(
      where(({ replicas }, needed) => replicas.length > 1 && needed >= replicas.length),
      (names) => warning('no-spare-replica', `${least} leaves no spare, so a restart stops writes: ${names}.`, APPLY),
    ),
    ...forAny(
      where(({ replicas, inSync }, needed) => inSync.length < Math.min(needed, replicas.length)),
      (names) =>
        error(
          'writes-stopped',
          `Too few replicas are in sync to write: ${names}.`,
          'Start the brokers that hold them.',
        ),
    ),
    ...forAny(
      where(({ topic }) => setting(topic, unclean) === 'true'),
      (names) => error('unclean-election', `${unclean} lets committed records be lost: ${names}.`, 'Set it to false.'),
    ),
    ...forAny(
      where(({ topic }) => controlling.includes(topic) && !isCompacted(topic)),
      (names) => error('not-compacted', `Pauses or redrives will be forgotten, as records expire: ${names}.`, APPLY),
    ),
  ];
}

/** Its outcome is decided, so no time-out ends it. Its coordinator has only the markers left to write. */
function isStuck({ state, startedAt, timeout }: OpenTransaction, now: number): boolean {
  return state !== 'Ongoing' && now - startedAt > timeout + LONG_OPEN;
}

export async function checkTransactions(patient: Patient): Promise<Finding[]> {
  const { topology, topics, now } = patient;
  const [onTopics, open] = await Promise.all([transactionsOn(patient, topics), patient.openTransactions()]);
  const stuck = open
    .filter((transaction) => transaction.transactionalId.startsWith(topology.prefix) && isStuck(transaction, now))
    .map(({ transactionalId, state }) => {
      const problem = `The transaction of ${transactionalId} is stuck in ${state}, so that id cannot begin another.`;
      return warning('stuck-transaction', problem, RELOAD);
    });
  return [...onTopics, ...stuck];
}

/** A transaction that hangs here keeps a group's offsets unstable, and no replica can take over its partitions. */
export function checkPendingOffsets(patient: Patient): Promise<Finding[]> {
  return transactionsOn(patient, ['__consumer_offsets']);
}

/** Asks the partitions' leaders. A hanging transaction is by definition one that its coordinator does not know. */
async function transactionsOn(patient: Patient, topics: readonly string[]): Promise<Finding[]> {
  const { admin, now } = patient;
  const partitions = (await partitionsOf(patient, topics)).filter(({ leader }) => leader !== undefined);
  const [states, coordinated] = await Promise.all([admin.producers(partitions), patient.openTransactions()]);
  return partitions.flatMap((place, index) =>
    (states[index] ?? []).flatMap(({ producerId, openSince, lastWrite }) => {
      const known = coordinated.find((transaction) => transaction.producerId === producerId);
      const age = now - (known?.startedAt ?? lastWrite);
      if (openSince === undefined || age < LONG_OPEN) return [];
      const holder = known ? `The transaction of ${known.transactionalId}` : `A transaction of producer ${producerId}`;
      const lasting = formatDuration(age - (age % SECOND));
      const problem = `${holder} has held readers of ${partitionName(place)} at offset ${openSince} for ${lasting}.`;
      if (known && isStuck(known, now)) return error('stuck-transaction', problem, RELOAD);
      if (known) return warning('long-transaction', problem, 'It ends when it commits or times out.');
      // A coordinator lists only the ids that the account may describe, and aborting a commit would lose its records.
      if (age < HANGING)
        return warning('long-transaction', problem, 'If it does not end, run doctor as an administrator.');
      const confirm = 'Confirm with kafka-transactions find-hanging as an administrator';
      const abort = `abort --topic ${place.topic} --partition ${place.partition} --start-offset ${openSince}`;
      return error('hanging-transaction', problem, `${confirm}, then run its ${abort}.`);
    }),
  );
}
