import { Failure } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import { describe, expect, test } from 'vitest';
import { stage, texts } from '../../test/support/consumer/stage.fixture.ts';
import { BOOKED, bookAll, byAccount, DEPOSIT, MADE } from '../../test/support/postgres/bank.fixture.ts';
import { hasPostgres, serviceInMemory, usePostgres } from '../../test/support/postgres/postgres.fixture.ts';
import { PackedOutput } from '../kafka/batch/packed-output.ts';

describe.skipIf(!hasPostgres())('store.onceBatch', () => {
  const postgres = usePostgres();

  /** `deposit` sends while the service is stopped, so that all it sends can share a batch. */
  async function teller(handler = bookAll) {
    const rig = await serviceInMemory(postgres, 'teller');
    const { service, store, shop, system } = rig;
    const calls = [];
    const noted = (items, ctx) => {
      calls.push(items.map(({ body }) => body.n));
      return handler(items, ctx);
    };
    service.handleBatch(DEPOSIT, store.onceBatch(noted));
    const deposit = async (deposits) => {
      await service.stop();
      for (const { id, account = 'a', n } of deposits) await shop.send(DEPOSIT, { account, n }, { messageId: id });
      await service.start();
      await system.settled();
    };
    const numbers = (name) => system.messages(name).map(({ body }) => body.n);
    const booked = async () => (await rig.bank.entries()).map(({ n }) => n);
    return { ...rig, calls, deposit, numbers, booked };
  }
  const numbered = (...all) => all.map((n) => ({ id: `m${n}`, n }));

  test('commits the writes, and each item’s outputs and answer, in one transaction', async () => {
    const { deposit, calls, numbers, booked, bank, system } = await teller();
    await deposit(numbered(1, -2, 3));
    expect([calls, await booked(), numbers(BOOKED), numbers(MADE)]).toEqual([[[1, -2, 3]], [1, 3], [1, 3], [1, 3]]);
    expect(system.messages('accounts.deposit.failed')).toMatchObject([{ body: { code: 'negative' } }]);
    expect(await bank.count('(select distinct xmin::text from inbox) transactions')).toBe(1);
  });

  test('gives the handler only what the inbox does not have, and answers nothing twice', async () => {
    const { deposit, calls, numbers, booked, system } = await teller();
    await deposit(numbered(1, -2));
    await system.clock.advance('2h');
    await deposit(numbered(3, 1, -2, 4));
    expect([calls[1], await booked(), numbers(MADE)]).toEqual([
      [3, 4],
      [1, 3, 4],
      [1, 3, 4],
    ]);
    expect(system.messages('accounts.deposit.failed')).toHaveLength(1);
  });

  test('tells apart the messages of one batch that share an id, and knows each again', async () => {
    const { deposit, bank, system } = await teller();
    const deposits = [...'abcdef'].map((account) => ({ id: 'same', account, n: 1 }));
    await deposit(deposits);
    await system.clock.advance('2h');
    await deposit(deposits.toReversed());
    expect(byAccount(await bank.entries())).toEqual(byAccount(deposits));
  });

  test('refuses only the item that reuses an id', async () => {
    const { deposit, booked, system } = await teller();
    await deposit(numbered(1));
    await system.clock.advance('2h');
    await deposit([...numbered(2), { id: 'm1', n: 9 }, ...numbered(3)]);
    expect(await booked()).toEqual([1, 2, 3]);
    expect(system.deadLetters()).toMatchObject([{ body: { n: 9 }, error: { code: 'id-reused' } }]);
  });

  test.each([
    ['an error', new Error('Bad row'), 1],
    ['a Failure', new Failure('three', 'Not three'), 0],
  ])('rolls back a batch that throws %s, and keeps the key’s order', async (_, error, deadLetters) => {
    const { deposit, numbers, booked, system } = await teller(async (items, ctx) => {
      const results = await bookAll(items, ctx);
      if (items.some(({ body }) => body.n === 3)) throw error;
      return results;
    });
    await deposit(numbered(1, 2, 3, 4, 5));
    await system.clock.advance('1m');
    await system.settled();
    expect([await booked(), numbers(BOOKED), numbers(MADE)]).toEqual(Array(3).fill([1, 2, 4, 5]));
    expect([system.messages('accounts.deposit.failed').length, system.deadLetters().length]).toEqual([1, deadLetters]);
  });

  test('says so when it is used as the handler of one message', async () => {
    const { service, store, shop, system } = await serviceInMemory(postgres, 'teller');
    await service.handle(DEPOSIT, store.onceBatch(bookAll)).start();
    await shop.send(DEPOSIT, { account: 'a', n: 1 });
    await system.clock.advance('1m');
    expect(system.deadLetters()).toMatchObject([{ error: { message: expect.stringMatching(/not a batch/) } }]);
  });

  test('without a catalog, a batch that was cut off after its commit writes no row again, and loses no output', async () => {
    const bank = await postgres.bank();
    const { pool, trap } = postgres.pool(bank);
    const { kafka } = await stage({ in: { partitions: 1 }, out: { partitions: 1 } });
    // As on Kafka, where a batch's outputs are packed before the store reads them.
    kafka.platform.broker.pack = PackedOutput.of;
    const store = await withPostgres(kafka, pool, { schema: bank.schema });
    const copy = store.onceBatch(async (items, { db }) => {
      const values = items.map(({ record }) => String(record.value));
      await db.query('insert into entries (n) select unnest($1::int[])', [values]);
      for (const { record, ctx } of items) if (Number(record.value) % 2) ctx.produce('out', { value: record.value });
    });
    const consumer = (size) => kafka.consumeBatch({ group: 'teller', topics: ['in'], size }, copy);
    for (const value of '12345') await kafka.produce('in', { key: 'a', value });
    const [first, held] = [consumer(3), trap.at('commit')];
    await first.start();
    const letGo = await held;
    await Promise.all([first.stop({ timeout: 0 }), kafka.clock.advance(1)]);
    letGo();
    await consumer(2).start();
    await kafka.settled();
    expect([(await bank.entries()).map(({ n }) => n), texts(kafka, 'out')]).toEqual([[1, 2, 3, 4, 5], [...'135']]);
  });
});
