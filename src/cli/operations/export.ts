import { loadCatalog } from '../../catalog/load.ts';
import { Topology } from '../../catalog/topology.ts';
import { grafanaDashboard } from '../../generate/grafana.ts';
import { prometheusRules } from '../../generate/prometheus-rules.ts';
import { print, printJson } from '../output.ts';
import type { EnvironmentFlags } from '../shared-options.ts';

export async function exportGrafana({ catalog, env }: EnvironmentFlags): Promise<void> {
  printJson(grafanaDashboard(new Topology(await loadCatalog(catalog), env)));
}

export async function exportPrometheusRules({ catalog, env }: EnvironmentFlags): Promise<void> {
  print(prometheusRules(new Topology(await loadCatalog(catalog), env)).trimEnd());
}
