import { withPostgres } from 'millrace/postgres';
import { connectInMemory } from 'millrace/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BOOKED, bankCatalog, book, DEPOSIT } from '../../src/postgres/bank.fixture.ts';
import { hasPostgres, serviceInMemory, usePostgres } from '../../src/postgres/postgres.fixture.ts';
import { waitUntil } from '../support/wait.ts';
import { sampleText } from './samples.ts';

describe.skipIf(!hasPostgres())('the tables of version 1', () => {
  const postgres = usePostgres();
  async function onSample() {
    const bank = await postgres.bank();
    await bank.pool.query(sampleText('v1/tables.sql'));
    const { pool } = postgres.pool(bank);
    const system = await connectInMemory(bankCatalog());
    onTestFinished(() => system.close());
    const teller = system.service('teller');
    return { bank, system, teller, store: await withPostgres(teller, pool, { schema: bank.schema }) };
  }

  test('still stop a repeat, and have their outbox relayed', async () => {
    const { bank, system, teller, store } = await onSample();
    await teller.handle(DEPOSIT, store.once(book)).start();
    await waitUntil('the stored row is relayed', () => system.messages(BOOKED).length > 0);
    expect(system.messages(BOOKED)).toMatchObject([{ messageId: 'e-1', key: '00ff', body: { account: 'a', n: 1 } }]);
    for (const n of [1, 2]) await system.client('shop').send(DEPOSIT, { account: 'a', n }, { messageId: `m-${n}` });
    await system.settled();
    expect(await bank.entries()).toEqual([{ account: 'a', n: 2 }]);
  });

  test('are migrated to the same columns and indexes that a new database gets', async () => {
    const layoutOf = ({ bank }) =>
      bank.rows(
        `select concat_ws(' ', table_name, column_name, udt_name, is_nullable, collation_name, is_identity)
         from information_schema.columns where table_schema = $1::text
         union select replace(indexdef, $1::text, '') from pg_indexes where schemaname = $1::text order by 1`,
        [bank.schema],
      );
    const fresh = await layoutOf(await serviceInMemory(postgres, 'teller'));
    expect(fresh.length).toBeGreaterThan(20);
    expect(await layoutOf(await onSample())).toEqual(fresh);
  });
});
