import { Failure, type System } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import type { Pool } from 'pg';
import type { Types } from '../millrace.gen.ts';
import { ADDRESS_COPIES, copyAddress } from './address-copies.ts';

export async function startShipper(system: System<Types>, pool: Pool): Promise<void> {
  await pool.query(`${ADDRESS_COPIES};
    create table if not exists parcels (
      order_id text primary key, customer_id text, gift_address text, is_paid boolean not null default false, label text)`);
  const shipper = system.service('shipper');
  const store = await withPostgres(shipper, pool);

  // The order and its payment come on different topics, so either may be first.
  shipper.on(
    'sales.order.placed',
    store.once(({ id, customerId, shippingAddress }, { db }) =>
      db.query(
        `insert into parcels (order_id, customer_id, gift_address) values ($1, $2, $3)
         on conflict (order_id) do update set customer_id = $2, gift_address = $3`,
        [id, customerId, shippingAddress],
      ),
    ),
  );
  shipper.on(
    'billing.charge.captured',
    store.once(({ orderId }, { db }) =>
      db.query(
        'insert into parcels (order_id, is_paid) values ($1, true) on conflict (order_id) do update set is_paid = true',
        [orderId],
      ),
    ),
  );

  shipper.on(
    'customers.address.changed',
    store.once(async (changed, ctx) => {
      await copyAddress(ctx.db, changed);
      ctx.publish('shipping.address.copied', { customerId: changed.customerId, version: changed.version });
    }),
  );

  shipper.handle(
    'shipping.parcel.dispatch',
    store.once(async ({ orderId }, ctx) => {
      const [parcel] = (await ctx.db.query('select * from parcels where order_id = $1 for update', [orderId])).rows;
      if (!parcel?.customer_id || !parcel.is_paid) throw new Failure('not-ready', 'The order is not paid yet.');
      if (parcel.label) throw new Failure('already-dispatched', 'The parcel has left.');
      // The copy is good enough for planning. A parcel cannot be called back, so this asks the address's owner.
      const label: string =
        parcel.gift_address ??
        (await ctx.request('customers.address.check', { customerId: parcel.customer_id })).address;
      await ctx.db.query('update parcels set label = $2 where order_id = $1', [orderId, label]);
      return { label };
    }),
  );
  await shipper.start();
}
