import { Failure, Reject } from 'millrace';
import { expect, test } from 'vitest';
import { waitUntil } from '../support/wait.ts';
import { NOTED, orders, PLACE, range } from './stage/catalog.ts';
import { numbersOf } from './stage/records.ts';
import { openStage } from './stage/stage.ts';

const TWO_PARTITIONS = { command: { traffic: { consumers: 2 } } };

// Callers read replies in one consumer group, so a reply goes to whoever has its partition, and the third gets none.
test.concurrent('three callers on a reply topic of two partitions each get their own replies', async (t) => {
  const stage = await openStage(t, TWO_PARTITIONS);
  await stage.shop((order) => order);
  const callers = await Promise.all(range(0, 3).map(() => stage.connect()));
  let sent = 0;
  const ask = async (caller) => {
    const asked = orders(sent, sent + 20);
    sent += 20;
    expect(await Promise.all(asked.map((order) => caller.client('crm').request(PLACE, order)))).toEqual(asked);
  };
  for (const round of range(0, 6)) {
    const restart = async () => {
      await callers[round % 3].close();
      callers[round % 3] = await stage.connect();
      await ask(callers[round % 3]);
    };
    await Promise.all([restart(), ask(callers[(round + 1) % 3]), ask(callers[(round + 2) % 3])]);
  }

  const placed = await stage.seen('placed', { awaitOpen: true });
  expect(numbersOf(placed)).toEqual(range(0, sent));
  expect(new Set(placed.map(({ partition }) => partition))).toEqual(new Set([0, 1]));
});

// The reply is written before the caller has found the end of the reply topic, so it starts reading behind it.
test.concurrent('a request straight after connecting gets its reply, however slowly the caller subscribes', async (t) => {
  const stage = await openStage(t, TWO_PARTITIONS);
  await stage.shop((order) => order);
  const proxy = await stage.proxy();
  const slow = proxy.delay('ListOffsets', 500, { times: Number.POSITIVE_INFINITY });
  for (const order of orders(0, 8)) {
    const system = await stage.connect(order.n < 2 ? { bootstrap: proxy.bootstrap } : {});
    expect(await system.client('crm').request(PLACE, order)).toEqual(order);
    await system.close();
  }
  expect(slow.hits).toBeGreaterThan(0);
});

// Deduplication swallows the repeat, so a caller that timed out and asks again waits for a reply that never comes.
test.concurrent('a caller that timed out repeats the id from a new connection, and gets the first outcome', async (t) => {
  const stage = await openStage(t, TWO_PARTITIONS);
  const ask = async (timeout) =>
    (await stage.connect()).client('crm').request(PLACE, { n: 0, account: 'a' }, { messageId: 'm-0', timeout });
  await expect(ask(500)).rejects.toMatchObject({ code: 'request-timeout' });
  let runs = 0;
  await stage.shop((order) => ({ ...order, run: ++runs }));
  await stage.drained();

  expect(await ask(30_000)).toEqual({ n: 0, account: 'a', run: 1 });
  await stage.drained();
  expect(numbersOf(await stage.seen('placed'))).toEqual([0]);
});

// The acknowledgement waits in the handler's transaction, and arrives with the result; or every rerun sends another.
test.concurrent('`accepted` is visible while the work runs, and a rerun on another replica sends no second', async (t) => {
  const stage = await openStage(t, { command: { accepted: true } });
  let isWorking = false;
  const first = await stage.shop(() => {
    isWorking = true;
    return new Promise(() => {});
  });
  let acknowledgements = 0;
  const crm = (await stage.connect()).client('crm');
  const result = crm.request(PLACE, { n: 0, account: 'a' }, { onAccepted: () => acknowledgements++ });
  await waitUntil('the acknowledgement', () => isWorking && acknowledgements > 0);
  await first.stop({ timeout: 0 });
  await stage.shop((order) => order);

  expect(await result).toEqual({ n: 0, account: 'a' });
  await stage.drained();
  expect([acknowledgements, (await stage.seen('accepted')).length]).toEqual([1, 1]);
});

// Handlers spell out topics, so a change of the naming rules is a change of code.
test.concurrent.for([
  [{}, 'events.common.sales.order.placed', 'events.common.sales.order.failed', 'order.place.dlq'],
  [{ outcomes: 'status' }, 'common.sales.order.status', 'common.sales.order.status', 'order.place.dlq'],
  [{ deadLetters: 'central' }, 'order.placed', 'order.failed', 'store.internal.dead-letter-queue'],
  [
    { abbreviations: { commands: 'cmd', events: 'evt', order: 'ord' } },
    'public.evt.common.sales.ord.placed',
    'public.evt.common.sales.ord.failed',
    'public.cmd.common.sales.ord.place.dlq',
  ],
] as const)('the same handlers work under the naming options %j', async ([naming, placed, failed, dead], t) => {
  const stage = await openStage(t, {
    naming,
    command: { retry: { delay: '10ms', ordered: false } },
    services: { auditor: { subscribes: [NOTED] } },
  });
  await stage.shop((order, ctx) => {
    ctx.publish(NOTED, order);
    if (order.n === 1) throw new Failure('sold-out', 'None left');
    if (order.n === 2) throw new Reject('Makes no sense');
    if (ctx.attempt === 1) throw new Error('Not this time');
    return order;
  });
  const system = await stage.connect();
  const heard = { noted: [], placed: [], failed: [] };
  const auditor = system.service('auditor').on(NOTED, ({ n }) => heard.noted.push(n));
  const crm = system
    .client('crm')
    .on('sales.order.placed', ({ n }) => heard.placed.push(n))
    .on('sales.order.failed', ({ code }) => heard.failed.push(code));
  await Promise.all([auditor.start(), crm.start()]);
  const outcomes = [];
  for (const order of orders(0, 3, 1)) outcomes.push(await crm.request(PLACE, order).catch(({ code }) => code));
  await Promise.all(['shop.sales', 'auditor.books', 'crm.sales'].map((group) => stage.drained(group)));

  expect(outcomes).toEqual([{ n: 0, account: 'account-0' }, 'sold-out', 'rejected']);
  expect(heard).toEqual({ noted: [0], placed: [0], failed: ['sold-out', 'rejected'] });
  const count = async (ending, type) => (await stage.seen(ending)).filter((one) => one.header('event-type') === type);
  expect(await count(placed, 'placed')).toHaveLength(1);
  expect(await count(failed, 'failed')).toHaveLength(2);
  expect(numbersOf(await stage.seen(dead))).toEqual([2]);
});
