import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { assign } from './assignor.ts';
import { partitionName } from './records.ts';

const runs = { seed: 447, numRuns: 400 };
const alone = (...names) => names.map((topic) => ({ topic, bundle: topic }));
const member = (memberId, topics, owned = [], generationId = 1) => ({ memberId, topics, owned, generationId });
const at = (topic, ...partitions) => partitions.map((partition) => ({ topic, partition }));
const named = (assignment) =>
  Object.fromEntries([...assignment].map(([id, own]) => [id, own.map(partitionName).sort()]));
const counts = (object) => new Map(Object.entries(object));

/** One rebalance: everyone ends up owning what it was given. */
function round(members, partitionCounts) {
  const assignment = assign(members, partitionCounts);
  return members.map((one) => ({ ...one, owned: assignment.get(one.memberId), generationId: 9 }));
}
const settle = (members, partitionCounts) => round(round(members, partitionCounts), partitionCounts);
const holdings = (members) => named(members.map(({ memberId, owned }) => [memberId, owned]));
const unitsOf = ({ owned }) => new Set(owned.map(({ topic, partition }) => `${topic[0]}${partition}`));

// A topic's first letter is its bundle.
const TOPICS = ['a1', 'a2', 'a3', 'b1', 'b2', 'c1', 'd1', 'e1'].map((topic) => ({ topic, bundle: topic[0] }));
const anyCounts = fc
  .array(fc.nat(5), { minLength: TOPICS.length, maxLength: TOPICS.length })
  .map((sizes) => new Map(TOPICS.map(({ topic }, i) => [topic, sizes[i]]).filter(([, size]) => size > 0)));
const anyClaims = fc.subarray(TOPICS.flatMap(({ topic }) => at(topic, 0, 1, 2, 5)));
const groupOf = (topics, claims = anyClaims) =>
  fc
    .array(fc.tuple(topics, claims, fc.nat(3)), { minLength: 1, maxLength: 6 })
    .map((rows) => rows.map((row, i) => member(`m${i}`, ...row)));
const wholeBundles = fc.subarray([...'abcde']).map((names) => TOPICS.filter(({ bundle }) => names.includes(bundle)));
const anyTopics = fc.oneof(
  fc.subarray(TOPICS),
  fc.subarray(TOPICS).map((topics) => topics.map(({ topic }) => ({ topic, bundle: topic[1] }))),
);

describe('assign', () => {
  it('spreads topics of one partition over the members', () => {
    const topics = alone('a', 'b', 'c', 'd');
    const assignment = assign([member('x', topics), member('y', topics)], counts({ a: 1, b: 1, c: 1, d: 1 }));
    expect(named(assignment)).toEqual({ x: ['a-0', 'c-0'], y: ['b-0', 'd-0'] });
  });

  it('gives a newcomer its share of each topic, a round after the owner has let go', () => {
    const [topics, sizes] = [alone('a', 'b'), counts({ a: 2, b: 2 })];
    const first = round([member('x', topics, [...at('a', 0, 1), ...at('b', 0, 1)]), member('y', topics)], sizes);
    expect(holdings(first)).toEqual({ x: ['a-1', 'b-1'], y: [] });
    expect(holdings(round(first, sizes))).toEqual({ x: ['a-1', 'b-1'], y: ['a-0', 'b-0'] });
  });

  it('believes the later of two claims', () => {
    const members = [member('x', alone('a'), at('a', 0), 3), member('y', alone('a'), at('a', 0), 4)];
    expect(named(assign(members, counts({ a: 1 })))).toEqual({ x: [], y: ['a-0'] });
  });

  it('holds back a whole unit while another member claims a part of it', () => {
    const members = [member('new', TOPICS.slice(0, 2)), member('old', TOPICS.slice(0, 1), at('a1', 0))];
    const first = round(members, counts({ a1: 1, a2: 1 }));
    expect(holdings(first)).toEqual({ new: [], old: [] });
    expect(holdings(round(first, counts({ a1: 1, a2: 1 })))).toEqual({ new: ['a1-0', 'a2-0'], old: [] });
  });

  it('evens out through a member in the middle', () => {
    const sizes = counts({ a: 3, b: 2, c: 1 });
    const members = [
      member('x', alone('a'), at('a', 0, 1, 2)),
      member('y', alone('a', 'b'), at('b', 0, 1)),
      member('z', alone('b', 'c'), at('c', 0)),
    ];
    expect(settle(members, sizes).map(({ owned }) => owned.length)).toEqual([2, 2, 2]);
  });

  it('shares 3,000 partitions among 30 members', () => {
    const topics = alone(...Array.from({ length: 300 }, (_, i) => `t${i}`));
    const sizes = new Map(topics.map(({ topic }) => [topic, 10]));
    const newcomers = Array.from({ length: 29 }, (_, i) => member(`m${i}`, topics));
    const settled = settle([...round([member('first', topics)], sizes), ...newcomers], sizes);
    expect(settled.map(({ owned }) => owned.length)).toEqual(Array(30).fill(100));
  });
});

describe('assign, for any group', () => {
  it('gives a partition to at most one subscriber, and never while another has the better claim', () => {
    const property = fc.property(groupOf(anyTopics), anyCounts, (members, sizes) => {
      const assignment = assign(members, sizes);
      const given = Object.values(named(assignment)).flat();
      expect(new Set(given).size).toBe(given.length);
      for (const one of members) {
        for (const partition of assignment.get(one.memberId)) {
          expect(one.topics.map(({ topic }) => topic)).toContain(partition.topic);
          const claimants = members.filter((m) => m.owned.map(partitionName).includes(partitionName(partition)));
          if (claimants.length > 0) expect(claimants).toContain(one);
          expect(claimants.filter((m) => m.generationId > one.generationId)).toEqual([]);
        }
      }
      expect(named(assign(members.toReversed(), sizes))).toEqual(named(assignment));
    });
    fc.assert(property, runs);
  });

  it('has given out everything after two rounds, and then moves nothing', () => {
    const property = fc.property(groupOf(anyTopics), anyCounts, (members, sizes) => {
      const settled = settle(members, sizes);
      const wanted = new Set(members.flatMap(({ topics }) => topics.map(({ topic }) => topic)));
      const all = [...wanted].flatMap((topic) => at(topic, ...Array(sizes.get(topic) ?? 0).keys()));
      expect(Object.values(holdings(settled)).flat().sort()).toEqual(all.map(partitionName).sort());
      expect(holdings(round(settled, sizes))).toEqual(holdings(settled));
    });
    fc.assert(property, runs);
  });

  it('keeps units whole, and leaves nobody two units short of a member it could relieve', () => {
    const property = fc.property(groupOf(wholeBundles), anyCounts, (members, sizes) => {
      const settled = settle(members, sizes);
      const units = settled.flatMap((one) => [...unitsOf(one)]);
      expect(new Set(units).size).toBe(units.length);
      for (const busy of settled) {
        const helpers = settled.filter(({ topics }) => topics.some((t) => busy.owned.some((p) => p.topic === t.topic)));
        for (const helper of helpers) expect(unitsOf(busy).size - unitsOf(helper).size).toBeLessThan(2);
      }
    });
    fc.assert(property, runs);
  });

  it('takes nothing away when a member leaves, and only the least that a newcomer needs', () => {
    const property = fc.property(groupOf(fc.constant(TOPICS)), anyCounts, (members, sizes) => {
      const before = settle(members, sizes);
      const taken = (after) =>
        after.flatMap((one) => {
          const earlier = before.find(({ memberId }) => memberId === one.memberId) ?? one;
          return [...unitsOf(earlier)].filter((unit) => !unitsOf(one).has(unit));
        });
      expect(taken(settle(before.slice(1), sizes))).toEqual([]);
      const total = before.reduce((sum, one) => sum + unitsOf(one).size, 0);
      const share = Math.floor(total / (before.length + 1));
      expect(taken(settle([...before, member('new', TOPICS)], sizes))).toHaveLength(share);
    });
    fc.assert(property, runs);
  });
});
