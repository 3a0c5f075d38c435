import { SECOND } from '../../core/units.ts';
import { consumersOf } from '../../operations/consumers.ts';
import type { DeadLetters } from '../../operations/dead-letters/dead-letters.ts';
import { readLag } from '../../operations/lag/lag.ts';
import { Exposition } from '../../telemetry/exposition.ts';
import { boundedLabel } from '../../telemetry/metrics.ts';
import { withoutPrefix } from './terminal.ts';

/** Lag and unresolved dead letters, read from the cluster, in Prometheus' text format. */
export async function clusterMetrics(index: DeadLetters): Promise<string> {
  const { topology, clock } = index.deployment;
  const { catalog, environment, prefix } = topology;
  const [lags] = await Promise.all([readLag(index.deployment), index.refresh()]);
  const all = new Exposition();
  const waiting = all.gauge('millrace_lag_messages', 'Committed messages that the group has not finished.');
  const oldest = all.gauge('millrace_lag_age_seconds', 'The age of the oldest of them.');
  const why = all.gauge('millrace_lag_reason', 'Present for each reason why they wait.');
  const letters = all.gauge('millrace_unresolved_dead_letters', 'Dead letters that await a redrive or a discard.');
  const readAt = all.gauge('millrace_monitor_read_timestamp_seconds', 'When the cluster was last read.');
  for (const lag of lags) {
    const client_id = lag.client ?? (lag.kind === 'client' ? lag.consumer : 'common');
    const labels = {
      group: lag.group,
      message: lag.names.join(','),
      client_id,
      topic: withoutPrefix(lag.topic, prefix),
    };
    waiting(labels).value = lag.waiting;
    oldest(labels).value = (lag.age ?? 0) / SECOND;
    for (const { kind } of lag.reasons) why({ ...labels, reason: kind }).value = 1;
  }
  const senders = new Set([...catalog.clients.keys(), ...catalog.services.keys()]);
  const groups = new Set([...consumersOf(topology).values()].flat().map(({ group }) => group));
  for (const { group, name, client } of index.list()) {
    const labels = { group: boundedLabel(groups, group), message: name ?? 'unknown' };
    letters({ ...labels, client_id: boundedLabel(senders, client) }).value++;
  }
  readAt({}).value = clock.now() / SECOND;
  return all.render({ system: catalog.system.name, env: environment.name });
}
