import { Reject } from 'millrace';
import { expect, test } from 'vitest';
import { orders } from './stage/catalog.ts';
import { expectEachOnceInOrder, numbersOf } from './stage/records.ts';
import { openStage, SHORT_SESSION } from './stage/stage.ts';

const TWO_PARTITIONS = { command: { traffic: { consumers: 2 } } };

// With Kafka's usual time-outs, the dead replica's session and open transaction hold everything up for a minute.
test.concurrent('with default settings, another replica takes over from one that died in a transaction', async (t) => {
  const stage = await openStage(t, TWO_PARTITIONS);
  const proxy = await stage.proxy();
  const victim = await stage.spawn({ bootstrap: proxy.bootstrap }).until('started');
  await stage.shop((order) => order);
  await stage.balanced(2);
  let hasProduced = false;
  proxy.intercept('request', ({ api }) => {
    hasProduced ||= api === 'Produce';
  });
  const commit = proxy.hold('EndTxn', { when: () => hasProduced });
  await stage.send(orders(0, 20));
  await commit.caught;
  await victim.end('SIGKILL');
  const diedAt = Date.now();
  await stage.until('placed', 20);
  await t.annotate(`Every command was answered ${Date.now() - diedAt} ms after the crash`);

  await stage.drained();
  expectEachOnceInOrder(await stage.seen('placed'), 20);
});

// The dead letter and the offset are written one after the other, so a crash between them loses or doubles it.
test.concurrent.for([
  ['before the broker has the letter', 'hold', 'Produce'],
  ['once the broker has the letter', 'holdResponse', 'Produce'],
  ['before the broker has the commit', 'hold', 'EndTxn'],
  ['once the broker has the commit', 'holdResponse', 'EndTxn'],
] as const)('a process killed %s leaves exactly one dead letter', async ([, hold, api], t) => {
  const stage = await openStage(t);
  const proxy = await stage.proxy();
  let isWritingLetter = false;
  proxy.intercept('request', ({ api, frame }) => {
    isWritingLetter ||= api === 'Produce' && frame.includes('.dlq');
  });
  const moment = proxy[hold](api, { when: () => isWritingLetter });
  const victim = stage.spawn({ ...SHORT_SESSION, bootstrap: proxy.bootstrap });
  await stage.send([{ n: 0, account: 'a', rejected: true }]);
  await moment.caught;
  await victim.end('SIGKILL');
  await stage.shop(() => {
    throw new Reject('Makes no sense');
  });
  await stage.drained();

  expect(numbersOf(await stage.seen('dlq'))).toEqual([0]);
  expect(await stage.seen('failed')).toHaveLength(1);
});

// The process leaves at once, or finishes the handler but exits before the commit, and the work is done twice.
test.concurrent('on SIGTERM a running handler finishes and commits, and does not run again', async (t) => {
  const stage = await openStage(t);
  const replica = stage.spawn();
  await stage.send([
    { n: 0, account: 'a', takes: 5_000 },
    { n: 1, account: 'a' },
  ]);
  await replica.until('began');
  expect(await replica.end('SIGTERM')).toMatchObject({ code: 0 });
  expect([replica.told('began'), numbersOf(await stage.seen('placed', { awaitOpen: true }))]).toEqual([[0], [0]]);

  const handled = [];
  await stage.shop((order) => handled.push(order.n) && order);
  await stage.drained();
  expect(handled).toEqual([1]);
  expectEachOnceInOrder(await stage.seen('placed'), 2);
});

// The zombie has a transactional id of its own, so nothing fences it when it wakes and commits what it had.
test.concurrent.for([
  ['in its handlers', undefined],
  ['as it sends its offsets', 'TxnOffsetCommit'],
  ['as it sends its commit', 'EndTxn'],
] as const)('a replica that is frozen %s makes nothing visible when it thaws', async ([, api], t) => {
  const stage = await openStage(t, TWO_PARTITIONS);
  const proxy = await stage.proxy();
  const zombie = await stage.spawn({ ...SHORT_SESSION, bootstrap: proxy.bootstrap }).until('started');
  const held = proxy.hold(api ?? 'TxnOffsetCommit', { times: Number.POSITIVE_INFINITY });
  await stage.send(orders(0, 10).map((order) => ({ ...order, takes: api ? 0 : 2_000 })));
  await (api ? held.caught : zombie.until('began', 10));
  zombie.signal('SIGSTOP');
  await stage.shop((order) => ({ ...order, pid: process.pid }), SHORT_SESSION);
  await stage.until('placed', 10);

  held.release();
  zombie.signal('SIGCONT');
  await zombie.until('ended', zombie.told('began').length);
  await stage.balanced(2);
  await stage.drained();
  const placed = await stage.seen('placed');
  expectEachOnceInOrder(placed, 10);
  expect(new Set(placed.map(({ body }) => body.pid))).toEqual(new Set([process.pid]));
  // Only the zombie publishes these.
  expect(await stage.seen('noted')).toEqual([]);

  await stage.send(orders(10, 30));
  await stage.drained();
  expectEachOnceInOrder(await stage.seen('placed'), 30);
  expect(await stage.seen('noted')).not.toEqual([]);
});
