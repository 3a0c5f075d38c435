import { setTimeout as delay } from 'node:timers/promises';
import { RetryAfter } from 'millrace';
import { expect, test } from 'vitest';
import { waitUntil } from '../support/wait.ts';
import { javaWrite } from '../support/witness.ts';
import { NOTED, orders, range } from './stage/catalog.ts';
import { expectEachOnceInOrder, numbersOf } from './stage/records.ts';
import { openStage, SHORT_SESSION } from './stage/stage.ts';

const SIX_PARTITIONS = { traffic: { consumers: 6 } };

// The wait is a pause on the old owner: the new one runs the retry at once, or the partition is never resumed.
test.concurrent.for([true, false])('a waiting retry outlasts rebalances (ordered: %s)', async (ordered, t) => {
  const stage = await openStage(t, { command: { ...SIX_PARTITIONS, retry: { ordered } } });
  const WAIT = 8_000;
  const starts = range(0, 60).map(() => []);
  const handler = (order, ctx) => {
    starts[order.n].push(Date.now());
    if (order.n < 30 && ctx.attempt === 1) throw new RetryAfter(WAIT);
    return order;
  };
  const first = await stage.shop(handler, SHORT_SESSION);
  await stage.send(orders(0, 30, 30));
  await waitUntil('the first attempts', () => starts.flat().length >= 30);
  const second = await stage.shop(handler, SHORT_SESSION);
  await stage.balanced(2);
  await first.stop();
  await first.start();
  await stage.balanced(2);
  await second.stop();
  await stage.until('placed', 30);
  await stage.send(orders(30, 60, 30));
  await stage.drained();

  expectEachOnceInOrder(await stage.seen('placed'), 60);
  expect(starts.map(({ length }) => length)).toEqual([...Array(30).fill(2), ...Array(30).fill(1)]);
  expect(Math.min(...starts.slice(0, 30).map(([failed, again]) => again - failed))).toBeGreaterThanOrEqual(WAIT);
});

// A handler that finishes after its partition has moved commits too, or its key's next message overtakes it.
test.concurrent('replicas start and stop while handlers take uneven times', async (t) => {
  const stage = await openStage(t, { command: SIX_PARTITIONS });
  const workers = new Set();
  const replica = (name) =>
    stage.shop(async (order, ctx) => {
      workers.add(name);
      ctx.publish(NOTED, order);
      // Now and then longer than a revoked partition waits for its handlers.
      await delay(order.n % 211 === 0 ? 2_500 : (order.n * 7) % 40);
      return order;
    }, SHORT_SESSION);
  const replicas = await Promise.all(['a', 'b', 'c'].map(replica));
  let sent = 0;
  for (const round of range(0, 6)) {
    await stage.send(orders(sent, sent + 400, 60));
    sent += 400;
    await stage.until('placed', sent - 350);
    await replicas[round % 3].stop({ timeout: round % 2 === 0 ? 0 : 10_000 });
    await replicas[round % 3].start();
  }
  await stage.drained();

  expectEachOnceInOrder(await stage.seen('placed'), sent);
  expectEachOnceInOrder(await stage.seen('noted'), sent);
  expect(workers.size).toBeGreaterThan(1);
});

// An idle partition has no committed offset, so its next owner starts at the end and skips what came meanwhile.
test.concurrent('idle partitions keep their positions through twenty rebalances', async (t) => {
  const shop = { handles: [{ name: 'sales.order.place', from: 'latest' }] };
  const stage = await openStage(t, { command: SIX_PARTITIONS, services: { shop } });
  const write = (n, partition) => stage.java.write([{ ...stage.command({ n, account: `a${n}` }), partition }]);
  const handled = [];
  const handler = (order) => handled.push(order.n) && order;
  await write(-1, 5);
  const steady = await stage.shop(handler, SHORT_SESSION);
  const restless = await stage.shop(handler, SHORT_SESSION);
  for (const round of range(0, 10)) {
    await write(round, 0);
    await restless.stop();
    await stage.balanced(1);
    await restless.start();
  }
  await Promise.all([steady.stop(), restless.stop()]);
  await Promise.all(range(0, 6).map((partition) => write(10 + partition, partition)));
  await steady.start();
  await stage.drained();

  expect(numbersOf(await stage.seen('placed'))).toEqual(range(0, 16));
  expect(handled).toHaveLength(16);
});

// The slow handler gets its replica expelled or its transaction aborted, and the next replica meets the same fate.
test.concurrent('a handler that outlasts the session and transaction time-outs completes once', async (t) => {
  const stage = await openStage(t, { command: { traffic: { consumers: 2 } } });
  const group = `${stage.prefix}shop.sales`;
  let slowRuns = 0;
  const handler = async (order) => {
    if (order.n === 0 && ++slowRuns) await delay(12_000);
    return order;
  };
  await Promise.all([stage.shop(handler, SHORT_SESSION), stage.shop(handler, SHORT_SESSION)]);
  await stage.balanced(2);
  const members = await stage.java.members(group);
  await stage.send(orders(0, 20, 20));
  await stage.drained();

  const placed = await stage.seen('placed');
  expectEachOnceInOrder(placed, 20);
  expect(slowRuns).toBe(1);
  const slow = placed.find(({ body }) => body.n === 0);
  const neighbours = placed.filter((other) => other !== slow && other.partition === slow.partition);
  expect(slow.offset).toBeGreaterThan(neighbours.at(-1).offset);
  expect(new Set(await stage.java.members(group))).toEqual(new Set(members));
});

// The offset after the last record is committed, but a marker follows it: every partition shows a lag of one for ever.
test.concurrent('the committed offset passes transaction markers and aborted records', async (t) => {
  const stage = await openStage(t, { command: { traffic: { consumers: 3 } } });
  await stage.shop((order) => order);
  const spread = (from, to) =>
    orders(from, to, 9).map((order) => ({ ...stage.command(order), partition: order.n % 3 }));
  await javaWrite(stage.java.bootstrap, [...spread(0, 9), 'commit', ...spread(9, 12), 'abort'], {
    transactionalId: stage.env,
  });
  // Three records and a marker, then one aborted record and a marker.
  const expected = range(0, 3).map(() => ({ committed: 6, end: 6 }));
  const positions = async () =>
    (await stage.java.positions(`${stage.prefix}shop.sales`)).filter(({ topic }) => topic === stage.commandTopic());
  await t.expect.poll(positions, { timeout: 30_000, interval: 100 }).toMatchObject(expected);

  await stage.drained();
  expectEachOnceInOrder(await stage.seen('placed'), 9);
});

// The ids that were seen live in one replica's memory, so a repeat that arrives after a rebalance is handled again.
test.concurrent('a repeated command is recognised by the partition’s next owner', async (t) => {
  const stage = await openStage(t, { command: SIX_PARTITIONS });
  const first = await stage.shop((order) => order);
  await stage.send(orders(0, 100));
  await stage.drained();
  await first.stop();
  const handled = [];
  await stage.shop((order) => handled.push(order.n) && order);
  await stage.send(orders(0, 101));
  await stage.drained();

  expect(handled).toEqual([100]);
  expectEachOnceInOrder(await stage.seen('placed'), 101);
});
