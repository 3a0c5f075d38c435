// Only compiled. A line under `@ts-expect-error` that does compile fails the test too.
import { connect } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import pg from 'pg';
import { catalog } from '../../examples/shop/millrace.gen.ts';

const system = await connect(catalog);
const orders = system.service('orders');
const store = await withPostgres(orders, new pg.Pool());

orders.handle(
  'sales.item.add',
  store.once(async (item, ctx) => {
    // @ts-expect-error the request has no such field
    item.price;
    // @ts-expect-error another service publishes this
    ctx.publish('billing.charge.captured', { orderId: item.article });
    return (await ctx.db.query<{ quantity: number }>('select 1 as quantity')).rows[0] ?? { quantity: 0 };
  }),
);

const wrongResult = store.once(() => ({ quantity: 'one' }));
// @ts-expect-error the quantity is a number
orders.handle('sales.item.add', wrongResult);

const messageId: string = await store.transaction((tx) => {
  const order = { id: 'o', customerId: 'c', email: 'c@example.com', cents: 1 };
  // @ts-expect-error cents are a number
  tx.publish('sales.order.placed', { ...order, cents: '1' });
  // @ts-expect-error the connection is not the function's to give back
  tx.db.release();
  return tx.publish('sales.order.placed', order, { correlationId: order.id }).messageId;
});

// @ts-expect-error a client has no store
await withPostgres(system.client('storefront'), new pg.Pool(), { schema: messageId });
