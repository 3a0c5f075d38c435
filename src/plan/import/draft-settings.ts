import type { Config } from '../../broker/admin.ts';
import { sameConfigValue } from '../../broker/config-value.ts';
import type { Codec, Traffic } from '../../catalog/model.ts';
import { type Cluster, DEFAULT_RETENTION, settingsOf } from '../../catalog/topic-settings.ts';
import { formatDuration, KiB } from '../../core/units.ts';
import { THROTTLED_REPLICAS } from '../topic-config.ts';

/** The keys that a catalog may set without being asked to. */
export const DERIVED_KEYS: readonly string[] = [
  'cleanup.policy',
  'compression.type',
  'max.message.bytes',
  'min.insync.replicas',
  'retention.ms',
  'segment.bytes',
  'segment.ms',
];

const CODECS: Readonly<Record<string, Codec>> = { gzip: 'gzip', lz4: 'lz4', snappy: 'snappy', uncompressed: 'none' };

export interface DraftSettings {
  readonly traffic?: { readonly retention?: string; readonly codec?: Codec; readonly rate?: number; size?: string };
  readonly config?: Readonly<Record<string, string>>;
}

/** The least `traffic` and `config` from which the catalog derives a topic's live settings. */
export function draftSettings(live: Config, partitions: number, cluster: Cluster): DraftSettings {
  const liveValue = (key: string): string => live.get(key)?.value ?? '';
  const derive = (traffic: Traffic, config: Record<string, string>) =>
    settingsOf({ traffic, config, partitions, explicitPartitions: false }, cluster);

  const config: Record<string, string> = {};
  if (liveValue('cleanup.policy') !== 'delete') config['cleanup.policy'] = liveValue('cleanup.policy');
  const kept = Number(liveValue('retention.ms'));
  const usual = Math.min(DEFAULT_RETENTION, cluster.maxRetention ?? DEFAULT_RETENTION);
  const retention = Number.isSafeInteger(kept) && kept > 0 && kept !== usual ? kept : undefined;
  if (kept < 0 && liveValue('cleanup.policy').includes('delete')) config['retention.ms'] = '-1';
  const codec = CODECS[liveValue('compression.type')];

  // Only a rate gives a command and its result the large segment while their `failed` and `.retry` keep the small one.
  const quiet = derive({ retention, codec }, config);
  const { compressionRatio, retention: span } = quiet.load;
  const rate = Math.ceil((Number(liveValue('segment.bytes')) * partitions * compressionRatio) / KiB / (span / 1000));
  const busy = derive({ retention, codec, rate, size: KiB }, config);
  const needsRate = [quiet, busy].findIndex((one) => one.config['segment.bytes'] === liveValue('segment.bytes')) === 1;

  const derived = needsRate ? busy.config : quiet.config;
  for (const [key, { value, override }] of live) {
    if (value === null || THROTTLED_REPLICAS.includes(key) || (key === 'retention.ms' && retention)) continue;
    const expected = derived[key];
    if (expected === undefined ? override : !sameConfigValue(expected, value)) config[key] = value;
  }
  const traffic = {
    ...(retention && { retention: formatDuration(retention) }),
    ...(codec && { codec }),
    ...(needsRate && { rate, size: '1KB' }),
  };
  return { ...(Object.keys(traffic).length > 0 && { traffic }), ...(Object.keys(config).length > 0 && { config }) };
}
