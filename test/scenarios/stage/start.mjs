// Starts the shop, and reports a failure the way a user's program would. It never calls process.exit.
import { connect, defineCatalog, MillraceError } from 'millrace';

const { catalog, options } = JSON.parse(process.argv[2]);
let system;
try {
  system = await connect(defineCatalog(catalog), options);
  await system
    .service('shop')
    .handle('sales.order.place', (order) => order)
    .start();
} catch (error) {
  if (!(error instanceof MillraceError)) throw error;
  process.stdout.write(error.code);
  console.error(error.message);
} finally {
  await system?.close();
}
