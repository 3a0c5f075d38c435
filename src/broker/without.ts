import { partitionName, type TopicPartition } from './records.ts';

/** The partitions of `all` that are not among `some`. */
export function without(all: readonly TopicPartition[], some: readonly TopicPartition[]): TopicPartition[] {
  const names = new Set(some.map(partitionName));
  return all.filter((partition) => !names.has(partitionName(partition)));
}
