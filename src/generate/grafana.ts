import { hash } from 'node:crypto';
import type { Topology } from '../catalog/topology.ts';
import { selectorOf } from './prometheus-rules.ts';

type Query = readonly [legend: string, expr: string];

const SOURCE = { type: 'prometheus', uid: '${datasource}' };
const PANEL = { w: 8, h: 8 };

/** A dashboard to import. Its series go by logical name and client, which fit a legend as a topic's name does not. */
export function grafanaDashboard(topology: Topology): object {
  const { catalog, environment, prefix } = topology;
  const own = (metric: string, more = ''): string => `millrace_${metric}{${selectorOf(topology)}${more}}`;
  const chosen = (metric: string, more = ''): string => own(metric, `,client_id=~"$client",message=~"$message"${more}`);
  const limit = (metric: string): string => `sum by (client_id, domain) (${own(metric, ',client_id=~"$client"')})`;
  const rate = (labels: string, series: string): string => `sum by (${labels}) (rate(${series}[$__rate_interval]))`;
  const quantile = (q: number, labels: string, series: string): string =>
    `histogram_quantile(${q}, ${rate(`le, ${labels}`, series)})`;
  const groupPrefix = environment.groupPrefix.replaceAll('.', '[.]');
  const shortGroup = (expr: string): string => `label_replace(${expr}, "group", "$1", "group", "${groupPrefix}(.*)")`;
  const [byClient, legend] = ['message, client_id', '{{message}} · {{client_id}}'];
  const panels: readonly (readonly [title: string, unit: string, query: Query])[] = [
    ['Handled', 'ops', [legend, rate(byClient, chosen('attempts_total', ',outcome="handled"'))]],
    ['Round trip, 95th percentile', 's', [legend, quantile(0.95, byClient, chosen('round_trip_seconds_bucket'))]],
    [
      'Handler time, 95th percentile',
      's',
      ['{{message}}', quantile(0.95, 'message', own('handler_duration_seconds_bucket', ',message=~"$message"'))],
    ],
    ['Waiting', 'short', [legend, `sum by (${byClient}) (${chosen('lag_messages')})`]],
    ['Oldest waiting', 's', [legend, `max by (${byClient}) (${chosen('lag_age_seconds')})`]],
    ['Why they wait', 'short', ['{{reason}}', `count by (reason) (${chosen('lag_reason')})`]],
    ['Retries', 'ops', [legend, rate(byClient, chosen('retries_total'))]],
    ['New dead letters', 'ops', [legend, rate(byClient, chosen('dead_letters_total'))]],
    ['Unresolved dead letters', 'short', [legend, `sum by (${byClient}) (${chosen('unresolved_dead_letters')})`]],
    [
      'Daily limit used',
      'percentunit',
      ['{{domain}} · {{client_id}}', `${limit('limit_used')} / ${limit('limit_daily')}`],
    ],
    ['Commits', 'ops', ['{{group}} · {{result}}', shortGroup(rate('group, result', own('commits_total')))]],
    [
      'Commit time, 95th percentile',
      's',
      ['{{group}}', shortGroup(quantile(0.95, 'group', own('commit_duration_seconds_bucket')))],
    ],
  ];
  const choice = (name: string, values: readonly string[]) => ({
    ...{ type: 'custom', name, query: values.join(','), multi: true, includeAll: true, allValue: '.*' },
    current: { text: 'All', value: '$__all' },
  });
  return {
    // Grafana allows 40 characters, and importing under the same uid replaces the earlier export.
    uid: `millrace-${hash('sha256', prefix).slice(0, 16)}`,
    title: `${catalog.system.name} (${environment.name})`,
    tags: ['millrace'],
    schemaVersion: 39,
    refresh: '30s',
    time: { from: 'now-3h', to: 'now' },
    graphTooltip: 1,
    templating: {
      list: [
        { type: 'datasource', name: 'datasource', query: 'prometheus' },
        choice('client', [...catalog.clients.keys(), ...catalog.services.keys(), 'common', 'unknown']),
        choice('message', [...catalog.messages.keys()]),
      ],
    },
    panels: panels.map(([title, unit, [legendFormat, expr]], index) => ({
      ...{ id: index + 1, type: 'timeseries', title, datasource: SOURCE },
      gridPos: { ...PANEL, x: (index % 3) * PANEL.w, y: Math.floor(index / 3) * PANEL.h },
      fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
      targets: [{ refId: 'A', datasource: SOURCE, expr, legendFormat }],
    })),
  };
}
