import type { TopicPartition } from '../broker/records.ts';
import { groupBy } from '../core/group-by.ts';

/** Partitions in the shape that most requests take. */
export function byTopic<Item extends TopicPartition, Entry>(
  items: Iterable<Item>,
  entryOf: (item: Item) => Entry,
): { name: string; partitions: Entry[] }[] {
  return Array.from(
    groupBy(items, ({ topic }) => topic),
    ([name, group]) => ({ name, partitions: group.map(entryOf) }),
  );
}
