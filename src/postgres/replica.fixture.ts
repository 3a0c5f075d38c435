import { connect } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import { bankCatalog, book, DEPOSIT } from './bank.fixture.ts';

/** One replica of the teller on real Kafka. The short session is also the lease on the relay's lock. */
export async function startTeller({ env, bootstrap, schema, instance, sessionTimeout = 1500 }, pool, logger?) {
  const system = await connect(bankCatalog(env), { env, bootstrap, sessionTimeout, logger, handleSignals: false });
  const teller = system.service('teller', { instance });
  const store = await withPostgres(teller, pool, { schema });
  await teller.handle(DEPOSIT, store.once(book)).start();
  return system;
}
