import { Failure, type System } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import type { Pool } from 'pg';
import type { CustomersAddressChanged, Types } from '../millrace.gen.ts';

const COPIERS = ['billing', 'shipping'] as const;
const COLUMNS = 'customer_id as "customerId", address, version, pending';

/** It owns the addresses, and keeps track of who has yet to copy the latest. */
export async function startAccounts(system: System<Types>, pool: Pool): Promise<void> {
  await pool.query(`create table if not exists addresses (
    customer_id text primary key, address text not null, version int not null, pending text[] not null)`);
  const accounts = system.service('accounts');
  const store = await withPostgres(accounts, pool);

  // The result is the event `customers.address.changed`: the caller's answer, and what the copiers subscribe to.
  accounts.handle(
    'customers.address.change',
    store.once(async ({ customerId, address }, { db }) => {
      const { rows } = await db.query(
        `insert into addresses values ($1, $2, 1, $3)
         on conflict (customer_id) do update set address = $2, version = addresses.version + 1, pending = $3
         returning ${COLUMNS}`,
        [customerId, address, COPIERS],
      );
      return rows[0] as CustomersAddressChanged;
    }),
  );

  // Reading twice does no harm, so this needs no inbox. Going through the store still makes an outage `Unavailable`.
  accounts.handle('customers.address.check', async ({ customerId }) => {
    const select = `select ${COLUMNS} from addresses where customer_id = $1`;
    const [found] = (await store.transaction(({ db }) => db.query<CustomersAddressChanged>(select, [customerId]))).rows;
    if (!found) throw new Failure('unknown-customer', `${customerId} has no address.`);
    return found;
  });

  for (const copier of COPIERS) {
    accounts.on(
      `${copier}.address.copied`,
      store.once(async ({ customerId, version }, ctx) => {
        const { rows } = await ctx.db.query(
          `update addresses set pending = array_remove(pending, $3)
           where customer_id = $1 and version = $2 and $3 = any(pending) returning pending`,
          [customerId, version, copier],
        );
        if (rows[0]?.pending.length === 0) ctx.publish('customers.address.settled', { customerId, version });
      }),
    );
  }
  await accounts.start();
}
