import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Placer } from './placement.ts';

const topicOf = (lists) => ({
  name: 't',
  partitions: lists.map((replicas) => ({ leader: replicas.at(-1), replicas, inSync: replicas })),
});

test('reaches the count on distinct brokers, keeps the leader, and moves nothing that can stay', () => {
  const ids = [1, 2, 3, 4, 5];
  const lists = fc.array(fc.shuffledSubarray(ids, { minLength: 1 }), { minLength: 1, maxLength: 8 });
  const property = fc.property(lists, fc.integer({ min: 1, max: 5 }), (before, count) => {
    const topic = topicOf(before);
    const placements = new Placer(
      ids.map((id) => ({ id })),
      [topic],
    ).place(topic, count);
    expect(placements).toHaveLength(before.filter(({ length }) => length !== count).length);
    for (const { partition, replicas } of placements) {
      expect(new Set(replicas).size).toBe(count);
      expect(replicas).toContain(before[partition].at(-1));
      const kept = replicas.filter((id) => before[partition].includes(id));
      expect(kept).toHaveLength(Math.min(count, before[partition].length));
    }
  });
  fc.assert(property, { seed: 5 });
});

test('prefers another rack, and then the emptiest broker', () => {
  const brokers = [1, 2, 3, 4].map((id) => ({ id, rack: id <= 2 ? 'a' : 'b' }));
  const topic = topicOf([[1], [1], [1], [1]]);
  const added = new Placer(brokers, [topic]).place(topic, 2).map(({ replicas }) => replicas[1]);
  expect(added).toEqual([3, 4, 3, 4]);
});

test('drops a replica that has fallen behind before one in sync', () => {
  const topic = { name: 't', partitions: [{ leader: 1, replicas: [1, 2, 3], inSync: [1, 2] }] };
  expect(new Placer([{ id: 1 }, { id: 2 }, { id: 3 }], [topic]).place(topic, 2)[0].replicas).toEqual([1, 2]);
});
