import { messageNamed } from '../../catalog/lookup.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Allowance } from '../../operations/controls.ts';
import { type Freshness, lookAt } from '../reading.ts';
import type { Watch } from '../watch.ts';
import { mapPage, type Page, pageOf, searchFor } from './paging.ts';
import { type Trouble, troubleByClient } from './trouble.ts';

export interface ClientRow extends Trouble {
  readonly name: string;
  /** Those of its domains that have no limits. */
  readonly sharedDomains: readonly string[];
  /** With the requests a second that it sends there. */
  readonly allowances: readonly (Allowance & { readonly rate: number | null })[];
}

export interface ClientsView {
  readonly freshness: Freshness;
  readonly clients: Page<ClientRow>;
}

export async function clientsView(watch: Watch, query: URLSearchParams): Promise<ClientsView> {
  const freshness = await lookAt(watch.allowances, watch.flow, watch.lag, watch.letters);
  const { topology } = watch;
  const matches = searchFor(query.get('q'));
  const found = [...topology.catalog.clients.values()].filter(({ name, limits }) => matches(name, ...limits.keys()));
  const allowances = groupBy(watch.allowances.value ?? [], ({ client }) => client);
  const troubleOf = troubleByClient(watch);
  const clients = mapPage(pageOf(found, query.get('page'), 20), ({ name, uses, limits }): ClientRow => {
    const used = [...uses].map((message) => messageNamed(topology.catalog, message));
    const rateIn = (wanted: string): number | null =>
      watch.rateOf(
        used
          .filter(({ intent, domain }) => intent === 'commands' && domain === wanted)
          .flatMap((command) => topology.topicsOf(command.name, { scope: 'public', client: name })),
      );
    return {
      ...{ name, ...troubleOf(name) },
      sharedDomains: [...new Set(used.map(({ domain }) => domain))].filter((domain) => !limits.has(domain)),
      allowances: (allowances.get(name) ?? []).map((allowance) => ({ ...allowance, rate: rateIn(allowance.domain) })),
    };
  });
  return { freshness, clients };
}
