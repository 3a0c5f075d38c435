import assert from 'node:assert/strict';
import { type TestContext, test } from 'node:test';
import { connectInMemory } from 'millrace/testing';
import { catalog } from '../millrace.gen.js';
import { orders } from './orders.js';

/** The real engine on an in-memory broker: no Kafka is needed. */
async function start(t: TestContext) {
  const system = await connectInMemory(catalog);
  t.after(() => system.close());
  await orders(system).start();
  return { system, storefront: system.client('storefront') };
}

test('an order is priced', async (t) => {
  const { storefront } = await start(t);
  const placed = await storefront.request('sales.order.place', { orderId: 'a1', product: 'coffee', quantity: 2 });
  assert.deepEqual(placed, { orderId: 'a1', totalCents: 700 });
});

test('an unknown product is refused', async (t) => {
  const { storefront } = await start(t);
  const answer = storefront.request('sales.order.place', { orderId: 'a2', product: 'cocoa', quantity: 1 });
  await assert.rejects(answer, { code: 'unknown-product' });
});

test('an order that is sent twice is placed once', async (t) => {
  const { system, storefront } = await start(t);
  const order = { orderId: 'a3', product: 'tea', quantity: 1 };
  await storefront.send('sales.order.place', order, { messageId: order.orderId });
  await storefront.send('sales.order.place', order, { messageId: order.orderId });
  await system.settled();
  assert.equal(system.messages('sales.order.placed').length, 1);
});
