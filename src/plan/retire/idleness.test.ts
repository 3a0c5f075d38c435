import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judgeIdleness } from './idleness.ts';
import { decodeSighting } from './ledger.ts';

const held = (end, newest) => ({ earliest: 0, end, newest });
const erased = (end) => ({ earliest: end, end, newest: undefined });
const seen = (ends, seenAt, rest = {}) => ({ topicId: 'id', ends, seenAt, ...rest });

test.each([
  ['old records', [held(5, 100), held(0)], undefined, 'idle'],
  ['a recent record', [held(5, 100), held(1, 950)], undefined, 'active'],
  ['a partition that retention has emptied', [held(5, 100), erased(3)], undefined, 'unproven'],
  ['no record ever', [held(0)], undefined, 'unproven'],
  ['offsets that have stood long enough', [erased(3)], seen([3], 900), 'idle'],
  ['offsets that have not', [erased(3)], seen([3], 901), 'unproven'],
  ['a timestamp in the future, on offsets that have stood', [held(3, 9_999)], seen([3], 900), 'idle'],
  ['offsets that moved lately under old timestamps', [held(4, 100)], seen([3], 950), 'active'],
  ['offsets that moved at some time under older timestamps', [held(4, 100)], seen([3], 500), 'unproven'],
  ['a partition added since, and written to', [erased(3), erased(1)], seen([3], 500), 'unproven'],
  ["an earlier topic's offsets", [erased(3)], seen([3], 100, { topicId: 'other' }), 'unproven'],
])('%s', (_, extents, earlier, verdict) => {
  expect(judgeIdleness({ id: 'id', extents }, earlier, { now: 1_000, idle: 100 }).verdict).toBe(verdict);
});

test('whatever retention erases and whenever it is asked, a topic written to lately is never idle', () => {
  const step = fc.record({ wait: fc.nat(60), act: fc.constantFrom('write', 'erase', 'ask'), partition: fc.nat(1) });
  const property = fc.property(fc.array(step, { minLength: 20, maxLength: 60 }), (steps) => {
    const extents = [held(0), held(0)];
    let [now, lastWrite, sighting] = [0, Number.NEGATIVE_INFINITY, undefined];
    for (const { wait, act, partition } of steps) {
      now += wait;
      if (act === 'write') [extents[partition], lastWrite] = [held(extents[partition].end + 1, now), now];
      if (act === 'erase') extents[partition] = erased(extents[partition].end);
      if (act !== 'ask') continue;
      const idleness = judgeIdleness({ id: 'id', extents }, sighting, { now, idle: 100 });
      if (idleness.verdict === 'idle') expect(now - lastWrite).toBeGreaterThanOrEqual(100);
      sighting = decodeSighting(JSON.stringify({ version: 1, ...idleness.sighting }));
    }
  });
  fc.assert(property, { seed: 17, numRuns: 500 });
});

test.each(['', 'null', '{"version":2,"topicId":"id","ends":[],"seenAt":1}', '{"version":1,"topicId":"id","ends":[1]}'])(
  'the ledger entry %j is no evidence',
  (text) => expect(decodeSighting(text)).toBeUndefined(),
);
