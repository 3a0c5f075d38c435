import { randomBytes, randomUUID } from 'node:crypto';
import type { Store } from 'millrace/postgres';
import type { Pool } from 'pg';
import { EVENT } from './catalog.ts';

export const ACCOUNTS = 1000;
const ROWS_AT_ONCE = 1000;

/**
 * Inserts rows just like those of `store.transaction`, each with one message of about 1 KB, and gives the seconds
 * spent in the inserts alone. Row n is account n mod 1,000's.
 */
export async function fill(store: Store, pool: Pool, schema: string, rows: number): Promise<number> {
  await store.transaction((tx) =>
    tx.publish(EVENT, { account: 'ACCOUNT', n: -1, note: 'NOTE' }, { messageId: 'UNIQUE' }),
  );
  const [model] = (await pool.query(`delete from ${schema}.outbox returning service, records::text`)).rows;
  const values = Array.from({ length: ROWS_AT_ONCE }, (_, row) => `($1, $${2 * row + 2}, $${2 * row + 3})`);
  const insert = { name: schema, text: `insert into ${schema}.outbox (service, size, records) values ${values}` };
  let milliseconds = 0;
  for (let first = 0; first < rows; first += ROWS_AT_ONCE) {
    const batch = Array.from({ length: ROWS_AT_ONCE }, (_, index) => {
      const records: string = model.records
        .replace(':-1,', `:${first + index},`)
        .replaceAll('ACCOUNT', `account-${(first + index) % ACCOUNTS}`)
        .replaceAll('UNIQUE', randomUUID())
        .replace('NOTE', randomBytes(480).toString('hex'));
      return [records.length, records];
    });
    const parameters = [model.service, ...batch.flat()];
    const began = performance.now();
    await pool.query(insert, parameters);
    milliseconds += performance.now() - began;
  }
  return milliseconds / 1000;
}
