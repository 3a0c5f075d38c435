// Starts the shop, and reports a failure the way a user's program would. It never calls process.exit.
import { connect, defineCatalog, MillraceError, type System } from 'millrace';
import { PLACE } from './catalog.ts';

const { catalog, options } = JSON.parse(process.argv[2]);
let system: System | undefined;
try {
  system = await connect(defineCatalog(catalog), options);
  await system
    .service('shop')
    .handle(PLACE, (order) => order)
    .start();
} catch (error) {
  if (!(error instanceof MillraceError)) throw error;
  process.stdout.write(error.code);
  console.error(error.message);
} finally {
  await system?.close();
}
