import { loadCatalog } from '../../catalog/load.ts';
import { Topology } from '../../catalog/topology.ts';
import { type ClientConfigOptions, clientConfig } from '../../generate/client-config.ts';
import { type StrimziOptions, strimziResources } from '../../generate/strimzi.ts';
import { terraformModule } from '../../generate/terraform.ts';
import { print, say } from '../output.ts';
import type { EnvironmentFlags } from '../shared-options.ts';

async function topologyOf({ catalog, env }: EnvironmentFlags): Promise<Topology> {
  return new Topology(await loadCatalog(catalog), env);
}

export async function exportStrimzi(flags: EnvironmentFlags & StrimziOptions): Promise<void> {
  print(strimziResources(await topologyOf(flags), flags).trimEnd());
}

export async function exportTerraform(flags: EnvironmentFlags): Promise<void> {
  print(terraformModule(await topologyOf(flags)).trimEnd());
}

export async function exportClientConfig(flags: EnvironmentFlags & ClientConfigOptions): Promise<void> {
  const topology = await topologyOf(flags);
  print(clientConfig(topology, flags).trimEnd());
  const { size } = topology.catalog.clients;
  if (flags.client === undefined && size > 1)
    say(`These are the files of ${size} clients. Get one with --client NAME.`);
}
