import { stringify } from 'yaml';
import { loadCatalog } from '../../catalog/load.ts';
import { Topology } from '../../catalog/topology.ts';
import { asyncApi } from '../../generate/asyncapi.ts';
import { clientView } from '../../generate/client-view.ts';
import { print, printJson } from '../output.ts';
import type { EnvironmentFlags } from '../shared-options.ts';

export async function exportAsyncApi({ client, env, ...flags }: EnvironmentFlags & { client?: string }): Promise<void> {
  const catalog = await loadCatalog(flags.catalog);
  const document = asyncApi(new Topology(client === undefined ? catalog : clientView(catalog, client), env), client);
  if (flags.json) printJson(document);
  // Many tools read YAML 1.1, where `no` and `2024-01-31` are not text unless they are quoted.
  else print(stringify(document, { compat: 'yaml-1.1', lineWidth: 0 }).trimEnd());
}
