/** The level of the feature `metadata.version` that Kafka 3.8 brought. */
const KAFKA_3_8 = 20;

/**
 * Before 3.8, a KRaft broker reloads its transaction coordinator whenever the transaction log's in-sync replicas change,
 * and then writes the markers of ending transactions a second time (KAFKA-15468). A cluster with ZooKeeper, or one that
 * is not Apache Kafka, has no `metadata.version`, which counts as 0.
 */
export function repeatsMarkers(metadataVersion: number): boolean {
  return metadataVersion > 0 && metadataVersion < KAFKA_3_8;
}
