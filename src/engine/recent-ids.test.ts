import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ID_WINDOW, RecentIds } from './recent-ids.ts';

test('it calls a record a repeat exactly when a plain map would', () => {
  const record = fc.record({ scope: fc.constantFrom('', 'a'), id: fc.nat(150), gap: fc.nat(2), pause: fc.nat(3) });
  const records = fc.array(record, { maxLength: 1000, size: 'max' });
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 500 }), fc.integer({ min: 1, max: 500 }), records, (window, reach, log) => {
      const ids = new RecentIds(window, reach);
      const last = new Map();
      let [offset, time] = [0, 0];
      return log.every(({ scope, id, gap, pause }) => {
        offset += gap + 1;
        time += pause;
        const earlier = last.get(`${scope} ${id}`);
        last.set(`${scope} ${id}`, { offset, time });
        const isRepeat = earlier !== undefined && offset - earlier.offset <= reach && time - earlier.time <= window;
        return ids.add(scope, String(id), offset, time, time) === isRepeat;
      });
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('ids that differ little, or only in where the client ends, are different', () => {
  const ids = new RecentIds(1000);
  let repeats = 0;
  for (let offset = 0; offset < ID_WINDOW; offset++) repeats += ids.add('crm', `order-${offset}`, offset, 0, 0);
  expect(repeats).toBe(0);
  expect(ids.add('crm', 'order-0', ID_WINDOW, 0, 0)).toBe(true);
  expect(ids.add('crmo', 'rder-5', ID_WINDOW + 1, 0, 0)).toBe(false);
  expect(ids.add('crm', 'order-1', ID_WINDOW + 2, 0, 0)).toBe(false);
});

test('a sender whose clock runs ahead pushes nobody else’s ids out', () => {
  const ids = new RecentIds(1000);
  ids.add('crm', 'first', 0, 0, 0);
  for (let offset = 1; offset < 500; offset++) ids.add('web', String(offset), offset, 1e12, 10);
  expect(ids.add('crm', 'first', 500, 20, 20)).toBe(true);
});
