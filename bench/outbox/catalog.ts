import { type Catalog, defineCatalog } from 'millrace';

export const EVENT = 'ledger.entry.booked';

export function catalogFor(env: string): Catalog {
  const properties = { account: { type: 'string' }, n: { type: 'integer' }, note: { type: 'string' } };
  return defineCatalog({
    system: { code: 1, name: 'bench', owner: 'bench' },
    environments: { [env]: { bootstrap: '127.0.0.1:9092', brokers: 1 } },
    glossary: { entities: ['entry'], actions: { book: 'booked' } },
    domains: {
      ledger: {
        // No deduplication, so that the reader would see a row that was relayed twice.
        events: {
          'entry.booked': { key: 'account', partitions: 3, dedupWindow: 0, schema: { type: 'object', properties } },
        },
      },
    },
    services: { writer: { publishes: [EVENT], outbox: true } },
    clients: { reader: { uses: [EVENT] } },
  });
}
