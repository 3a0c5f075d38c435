import { randomUUID } from 'node:crypto';
import { connect, Failure } from 'millrace';
import { catalog } from '../millrace.gen.js';

const [product = 'coffee'] = process.argv.slice(2);
const system = await connect(catalog);
try {
  const order = { orderId: randomUUID(), product, quantity: 2 };
  console.log(await system.client('storefront').request('sales.order.place', order));
} catch (error) {
  if (!(error instanceof Failure)) throw error;
  console.log(`Refused: ${error.message}`);
} finally {
  await system.close();
}
