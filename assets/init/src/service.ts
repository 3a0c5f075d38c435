import { connect, MillraceError } from 'millrace';
import { catalog } from '../millrace.gen.js';
import { orders } from './orders.js';

// MILLRACE_ENV chooses the environment; the default is dev. Ctrl-C finishes running work, then stops.
try {
  await orders(await connect(catalog)).start();
  console.log('The service "orders" is running.');
} catch (error) {
  if (!(error instanceof MillraceError)) throw error;
  console.error(`${error.message} [${error.code}]`);
  process.exit(1);
}
