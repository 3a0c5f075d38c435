import { expect, test, vi } from 'vitest';
import { stage } from '../../test/support/consumer/stage.fixture.ts';

/**
 * Works off a backlog on partition 0 with a handler that computes for a millisecond, or for what `during` gives. Gives the
 * values of each transaction's results.
 */
async function transactionsOf(count, during = (_value, _kafka) => {}, padding = '') {
  const { kafka, world } = await stage({ in: { partitions: 2 }, out: { partitions: 1 } });
  await kafka.transaction((tx) => {
    for (let at = 0; at < count; at++) tx.produce('in', { partition: 0, value: String(at) });
  });
  let now = world.clock.now();
  vi.spyOn(world.clock, 'now').mockImplementation(() => now);
  const consumer = kafka.consume({ group: 'g', topics: ['in'] }, ({ value }, ctx) => {
    now += during(String(value), kafka) ?? 1;
    ctx.produce('out', { value, headers: { padding } });
  });
  await consumer.start();
  await kafka.settled();
  const transactions = [];
  // A transaction's marker takes an offset.
  for (const [at, { offset, value }] of kafka.records('out').entries()) {
    transactions[offset - at] ??= [];
    transactions[offset - at].push(String(value));
  }
  return transactions;
}

test("a backlog's results commit a hundred at a time", async () => {
  const transactions = await transactionsOf(350);
  expect(transactions.slice(0, 3).map(({ length }) => length)).toEqual([100, 100, 100]);
  expect(transactions.flat()).toHaveLength(350);
});

test('they wait for 100 ms at most', async () => {
  const [first] = await transactionsOf(90, () => 10);
  expect(first).toHaveLength(11);
});

test('large ones wait only until they take 1 MiB', async () => {
  const [first] = await transactionsOf(90, undefined, 'x'.repeat(100_000));
  expect(first.length).toBeLessThan(16);
});

test('a failed attempt, which the note must record, ends the wait', async () => {
  const [first] = await transactionsOf(90, (value) => {
    if (value === '10') throw new Error('Not now');
  });
  expect(first.length).toBeLessThan(16);
});

test('a result from a partition that has caught up ends the wait', async () => {
  const [first] = await transactionsOf(90, (value, kafka) => {
    if (value === '10') void kafka.produce('in', { partition: 1, value: 'quiet' });
  });
  expect(first.slice(-5)).toContain('quiet');
  expect(first.length).toBeLessThan(40);
});
