import type { TopicPartition } from '../broker/records.ts';

export function groupBy<Key, Item>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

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
