import { randomUUID } from 'node:crypto';
import { connect, Failure, MillraceError } from 'millrace';
import { catalog } from '../millrace.gen.js';

const [product = 'coffee'] = process.argv.slice(2);
try {
  const system = await connect(catalog);
  const order = { orderId: randomUUID(), product, quantity: 2 };
  console.log(await system.client('storefront').request('sales.order.place', order));
  await system.close();
} catch (error) {
  // A Failure is the service's answer. A MillraceError says why there was none.
  if (!(error instanceof Failure || error instanceof MillraceError)) throw error;
  console.error(`${error.message} [${error.code}]`);
  process.exit(1);
}
