import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { aclsOf } from '../../src/catalog/acls.ts';
import { loadCatalog } from '../../src/catalog/load.ts';
import { Topology } from '../../src/catalog/topology.ts';

export interface Workload {
  /** What millrace reads. */
  readonly catalog: string;
  /** The same topics and ACLs as finished lists, which the Java program reads. */
  readonly lists: string;
  readonly topics: readonly { readonly name: string; readonly partitions: number }[];
  readonly acls: number;
}

const SYSTEM_TOPICS = 2;
const EVENTS_PER_DOMAIN = 100;
/** Each event has a writer and the operator as its reader. Leaving out three writers makes up for the system's ACLs. */
const UNPUBLISHED = 3;

/** Every topic is an entry of its own, which makes the longest catalog that so many topics can have. */
export async function writeWorkload(folder: string, topicCount: number): Promise<Workload> {
  const entities = Array.from({ length: EVENTS_PER_DOMAIN }, (_, index) => `thing-${index}`);
  const domains: Record<string, { events: Record<string, object> }> = {};
  const events: string[] = [];
  for (let index = 0; index < topicCount - SYSTEM_TOPICS; index++) {
    const domain = `domain-${Math.floor(index / EVENTS_PER_DOMAIN)}`;
    const event = `${entities[index % EVENTS_PER_DOMAIN]}.placed`;
    domains[domain] ??= { events: {} };
    domains[domain].events[event] = {};
    events.push(`${domain}.${event}`);
  }
  const catalog = join(folder, `millrace-${topicCount}.yaml`);
  const document = {
    system: { code: '1234', name: 'bench' },
    environments: { dev: { brokers: 1 } },
    glossary: { entities, actions: { place: 'placed' } },
    domains,
    services: { writer: { publishes: events.slice(UNPUBLISHED) } },
  };
  await writeFile(catalog, stringify(document));

  const topology = new Topology(await loadCatalog(catalog), 'dev');
  const acls = aclsOf(topology);
  const rows = [
    ...topology.topics.map((one) => [
      'topic',
      one.name,
      one.partitions,
      one.replicas,
      ...Object.entries(one.config).flat(),
    ]),
    ...acls.map((one) => ['acl', one.resourceType, one.name, one.patternType, one.principal, one.operation]),
  ];
  const lists = join(folder, `lists-${topicCount}.tsv`);
  await writeFile(lists, rows.map((row) => `${row.join('\t')}\n`).join(''));
  return { catalog, lists, topics: topology.topics, acls: acls.length };
}
