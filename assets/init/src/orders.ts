import { Failure, type System } from 'millrace';
import type { Types } from '../millrace.gen.js';

const PRICES = new Map([
  ['coffee', 350],
  ['tea', 300],
]);

/** The service, on whichever system it is given: Kafka in service.ts, and memory in the test. */
export function orders(system: System<Types>) {
  return system.service('orders').handle('sales.order.place', ({ orderId, product, quantity }) => {
    const price = PRICES.get(product);
    // A Failure is an answer to the caller. Any other error is retried.
    if (price === undefined) throw new Failure('unknown-product', `We do not sell ${product}.`);
    return { orderId, totalCents: price * quantity };
  });
}
