import { defineCatalog } from '../catalog/load.ts';
import { clientNamed, messageNamed } from '../catalog/lookup.ts';
import type { Catalog, Message } from '../catalog/model.ts';
import { isObject, mapValues } from '../schema/keywords.ts';

type Entry = Record<string, unknown>;

/**
 * The catalog with only what one client may see, in which its topics and groups have the same names. Keys are kept by
 * name, so that one added to the catalog's format later stays private.
 */
export function clientView(catalog: Catalog, client: string): Catalog {
  const { uses } = clientNamed(catalog, client);
  const document = catalog.toDocument();
  const declared = new Set([...uses].map((name) => declarerOf(catalog, messageNamed(catalog, name), uses)));
  const participles = [...catalog.glossary.actions].filter((pair) =>
    [...declared].some(({ action }) => pair.includes(action)),
  );
  const terms = new Set([
    ...['public', 'commands', 'events', 'common', 'failed', 'accepted', 'status', client, ...participles.flat()],
    ...[...declared].flatMap(({ domain, entity }) => [domain, entity]),
  ]);
  const namingIn = (owner: unknown): Entry => {
    const naming = at(owner, 'naming');
    const abbreviations = pick(at(naming, 'abbreviations'), ...terms);
    return { naming: { ...pick(naming, 'outcomes', 'versions'), abbreviations } };
  };

  const domains: Record<string, Entry> = {};
  for (const { name, domain, intent, entity, action } of declared) {
    const source = at(at(document, 'domains'), domain);
    const entry = at(at(source, intent), `${entity}.${action}`);
    const kept = pick(
      entry,
      'description',
      'result',
      'schema',
      'accepted',
      'key',
      'retry',
      'dedupWindow',
      'framing',
      'topic',
    );
    if (intent === 'commands') Object.assign(kept, uses.has(name) ? pick(entry, 'request') : { request: true });
    const traffic = pick(at(entry, 'traffic'), 'codec');
    const target = domains[domain] ?? { ...pick(source, 'constrained', 'owner'), ...namingIn(source) };
    domains[domain] = { ...target, [intent]: { ...at(target, intent), [`${entity}.${action}`]: { ...kept, traffic } } };
  }
  return defineCatalog({
    system: document.system,
    environments: mapValues(at(document, 'environments'), visibleEnvironment),
    glossary: {
      entities: [...new Set([...declared].map(({ entity }) => entity))],
      actions: Object.fromEntries(participles),
    },
    ...namingIn(document),
    domains,
    clients: pick(at(document, 'clients'), client),
  });
}

/** An outcome is declared by a command, which the client need not be allowed to send. */
function declarerOf(catalog: Catalog, message: Message, uses: ReadonlySet<string>): Message {
  const commands = (message.intent === 'events' && message.outcome?.of) || [message.name];
  const open = commands.filter((name) => messageNamed(catalog, name).scopes.includes('public'));
  return messageNamed(catalog, open.find((name) => uses.has(name)) ?? open[0] ?? message.name);
}

/** The system's own credentials and certificates are left out. A client gives its own to `connect`. */
function visibleEnvironment(environment: unknown): Entry {
  const { tls, registry } = pick(environment, 'tls', 'registry');
  return {
    ...pick(environment, 'bootstrap', 'brokers', 'groupPrefix'),
    ...(tls ? { tls: true } : {}),
    ...(registry ? { registry: pick(registry, 'url') } : {}),
  };
}

function at(owner: unknown, key: string): Entry {
  const value = pick(owner, key)[key];
  return isObject(value) ? value : {};
}

function pick(owner: unknown, ...keys: string[]): Entry {
  return Object.fromEntries(Object.entries(isObject(owner) ? owner : {}).filter(([key]) => keys.includes(key)));
}
