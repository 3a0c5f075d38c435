import type { Database } from 'millrace/postgres';
import type { CustomersAddressChanged } from '../millrace.gen.ts';

/** Billing and shipping each keep a copy of the customers' addresses, in their own database. */
export const ADDRESS_COPIES =
  'create table if not exists addresses (customer_id text primary key, address text not null, version int not null)';

/** An older version never replaces a newer one, which a redriven dead letter could otherwise do. */
export async function copyAddress(
  db: Database,
  { customerId, address, version }: CustomersAddressChanged,
): Promise<void> {
  await db.query(
    `insert into addresses values ($1, $2, $3)
     on conflict (customer_id) do update set address = $2, version = $3 where addresses.version < $3`,
    [customerId, address, version],
  );
}
