import type { Broker } from '../broker/broker.ts';
import { loadCodecs } from './batch/compression.ts';
import { PackedOutput } from './batch/packed-output.ts';
import { Cluster, type ClusterOptions } from './cluster.ts';
import { KafkaMember } from './group/member.ts';
import { committedOffsets, listOffsets } from './offsets.ts';
import { KafkaReader } from './read/reader.ts';
import { KafkaProducer } from './write/producer.ts';
import { TransactionSession } from './write/transaction-session.ts';

/** Rejects within seconds, with the cause and the next step, if the cluster cannot be reached or refuses us. */
export async function connectKafka(options: ClusterOptions): Promise<Broker> {
  const codecs = await loadCodecs();
  const cluster = await Cluster.connect(options);
  return {
    partitionCounts: (topics) => partitionCounts(cluster, topics),
    listOffsets: (partitions, at) => listOffsets(cluster, partitions, at),
    committedOffsets: (groupId, partitions, { stable = true } = {}) =>
      committedOffsets(cluster, groupId, partitions, stable),
    reader: ({ clientId }) => new KafkaReader(cluster, codecs, clientId),
    pack: PackedOutput.of,
    producer: (producer) => new KafkaProducer(cluster, codecs, producer),
    transactionalProducer: (producer) => TransactionSession.open(cluster, codecs, producer),
    joinGroup: (group) => new KafkaMember(cluster, group),
    close: async () => cluster.close(),
  };
}

function partitionCounts({ shared, metadata }: Cluster, topics: readonly string[]): Promise<Map<string, number>> {
  return shared.retry(async () => {
    await metadata.refresh(topics);
    return new Map(topics.map((topic) => [topic, metadata.partitionCount(topic)] as const).filter(([, n]) => n > 0));
  });
}
