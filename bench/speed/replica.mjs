// The millrace contender: the built package, with every setting at its default.
import { readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { connect, defineCatalog } from 'millrace';

const { document, env, bootstrap, wait = 0, failing = 0, stalled } = JSON.parse(readFileSync(0, 'utf8'));
const system = await connect(defineCatalog(document), { env, bootstrap });
let hasBegun = false;

function price(order) {
  if (failing > 0 && Math.random() < failing) throw new Error('The price list is being replaced.');
  order.total = order.quantity * order.price;
  return order;
}

const pricer = system.service('pricer').handle('sales.order.price', (order) => {
  if (!hasBegun) console.log(`began ${Date.now()}`);
  hasBegun = true;
  if (stalled) return new Promise(() => {});
  return wait > 0 ? delay(Math.random() * wait).then(() => price(order)) : price(order);
});
await pricer.start();
console.log('ready');
