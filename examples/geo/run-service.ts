// Runs one service: `node --import tsx run-service.ts NAME [BOOTSTRAP]`. MILLRACE_ENV chooses the environment.
import { connect } from 'millrace';
import { catalog } from './millrace.gen.ts';
import { SERVICES, startService } from './services/index.ts';

const [wanted, bootstrap] = process.argv.slice(2);
const name = SERVICES.find((service) => service === wanted);
if (!name) {
  console.error(`Name one of the services: ${SERVICES.join(', ')}.`);
  process.exit(1);
}

await startService(await connect(catalog, { bootstrap }), name);
process.send?.('ready');
