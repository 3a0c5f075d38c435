import type { Catalog, CatalogTypes, Client, Service, System } from 'millrace';
import * as older from './billing/millrace.gen.ts';
import { catalog, type Types } from './millrace.gen.ts';

type ClientOf<Name extends keyof Types['clients']> = Client<Types, Types['clients'][Name]>;

/** Everyone who calls the platform. In real life each is a program of its own, in another team. */
export interface Clients {
  readonly crm: ClientOf<'crm'>;
  readonly portal: ClientOf<'real-estate-portal'>;
  readonly taxi: ClientOf<'taxi-aggregator'>;
  readonly logistics: ClientOf<'logistics-platform'>;
  readonly delivery: ClientOf<'delivery-service'>;
  readonly analytics: ClientOf<'analytics-dept'>;
  readonly app: ClientOf<'mobile-app'>;
  /** Built against an older catalog. */
  readonly billing: Client<older.Types, older.Types['clients']['billing']>;
  readonly backOffice: Service<Types, Types['services']['back-office']>;
}

/** Connects as the client or service of that name: on a secured cluster, each has its own credentials. */
export type ConnectAs = <Own extends CatalogTypes>(name: string, catalog: Catalog<Own>) => Promise<System<Own>>;

export async function connectClients(connectAs: ConnectAs): Promise<Clients> {
  const client = async <Name extends keyof Types['clients']>(name: Name): Promise<ClientOf<Name>> =>
    (await connectAs(name, catalog)).client(name);
  return {
    crm: await client('crm'),
    portal: await client('real-estate-portal'),
    taxi: await client('taxi-aggregator'),
    logistics: await client('logistics-platform'),
    delivery: await client('delivery-service'),
    analytics: await client('analytics-dept'),
    app: await client('mobile-app'),
    billing: (await connectAs('billing', older.catalog)).client('billing'),
    backOffice: (await connectAs('back-office', catalog)).service('back-office'),
  };
}
