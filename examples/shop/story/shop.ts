import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { connect } from 'millrace';
import { readBack } from 'millrace/testing';
import { prepareDatabases } from '../../support/database.ts';
import { prepareKafka } from '../../support/kafka.ts';
import { fileLogger } from '../../support/logger.ts';
import type { Run } from '../../support/run.ts';
import { catalog } from '../millrace.gen.ts';
import { catalog as previousCatalog } from '../previous-release/millrace.gen.ts';
import { startAccounts } from '../services/accounts.ts';
import { startMailer } from '../services/mailer.ts';
import { type Checkout, startOrders } from '../services/orders.ts';
import { startPayments } from '../services/payments.ts';
import { startShipper } from '../services/shipper.ts';
import { Cards, Mail } from './providers.ts';

export type Shop = Awaited<ReturnType<typeof openShop>>;

/** The five services, each with its own database. They share a process only to keep the example short. */
export async function openShop(run: Run) {
  const [bootstrap, databases] = await Promise.all([
    prepareKafka(run, catalog),
    prepareDatabases(run, ['orders', 'payments', 'shipper', 'mailer', 'accounts']),
  ]);
  const options = { env: 'dev', bootstrap, handleSignals: false, logger: fileLogger(run.file('services.log')) };
  const [system, previous] = await Promise.all([connect(catalog, options), connect(previousCatalog, options)]);
  run.defer(() => Promise.all([system.close(), previous.close()]));
  const [cards, mail] = [new Cards(), new Mail()];
  const [orders] = await Promise.all([
    startOrders(system, databases.orders.pool),
    startPayments(system, databases.payments.pool, cards),
    startShipper(system, databases.shipper.pool),
    startMailer(previous, databases.mailer.pool, mail),
    startAccounts(system, databases.accounts.pool),
  ]);
  // A cluster given with --bootstrap may hold earlier runs.
  const suffix = randomBytes(3).toString('hex');

  return {
    ...{ run, system, databases, orders, cards, mail },
    storefront: system.client('storefront'),
    warehouse: system.client('warehouse'),
    customer: (name: string) => ({ customerId: `${name}-${suffix}`, email: `${name}@example.com` }),
    committed: () => readBack(catalog, options),

    /** Runs the `millrace` command, and gives what it prints. */
    async millrace(...args: string[]): Promise<string> {
      const library = import.meta.resolve('millrace');
      const path = (file: string, base: string): string => fileURLToPath(new URL(file, base));
      const command = [...process.execArgv, path(`./cli/main${extname(library)}`, library), ...args];
      const target = ['--catalog', path('../millrace.yaml', import.meta.url), '--env', 'dev', '--bootstrap', bootstrap];
      return (await promisify(execFile)(process.execPath, [...command, ...target], { signal: run.signal })).stdout;
    },
  };
}

/** Orders a cup, and gives the order's id once shipping knows that it is paid. */
export async function payFor({ run, storefront, orders, databases }: Shop, checkout: Checkout): Promise<string> {
  await storefront.request('sales.item.add', { customerId: checkout.customerId, article: 'cup' });
  const { order } = await orders.place(checkout);
  const isReady = 'select from parcels where order_id = $1 and is_paid and customer_id is not null';
  await run.until('the payment to reach shipping', async () => (await databases.shipper.rows(isReady, order.id))[0]);
  return order.id;
}
