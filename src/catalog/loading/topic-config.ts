import { MillraceError } from '../../core/errors.ts';
import { closest } from '../../core/spelling.ts';
import { parseDuration, parseSize } from '../../core/units.ts';
import type { Path } from '../problems.ts';
import { quoted, type Report } from './report.ts';
import { refuse } from './value-shapes.ts';

/** The topic settings of Apache Kafka 3.6 to 4. */
const KAFKA_KEYS = `
  cleanup.policy compression.gzip.level compression.lz4.level compression.type compression.zstd.level
  delete.retention.ms file.delete.delay.ms flush.messages flush.ms index.interval.bytes local.retention.bytes
  local.retention.ms max.compaction.lag.ms max.message.bytes message.downconversion.enable message.format.version
  message.timestamp.after.max.ms message.timestamp.before.max.ms message.timestamp.difference.max.ms
  message.timestamp.type min.cleanable.dirty.ratio min.compaction.lag.ms min.insync.replicas preallocate
  remote.log.copy.disable remote.log.delete.on.disable remote.storage.enable retention.bytes retention.ms
  segment.bytes segment.index.bytes segment.jitter.ms segment.ms unclean.leader.election.enable`
  .trim()
  .split(/\s+/);
const VENDOR_KEY = /^(confluent|redpanda|warpstream)\./;

/** Settings of brokers and tools that are often mistaken for a topic's, with what to write instead. */
const MISTAKEN: readonly (readonly [RegExp, string])[] = [
  [/^(log\.)?retention\.(minutes|hours|days)$|^log\.retention\.ms$/, 'Write "retention.ms", or traffic.retention.'],
  [/^log\.roll\./, 'Write "segment.ms".'],
  [/^message\.max\.bytes$/, 'Write "max.message.bytes".'],
  [/^(num\.)?partitions$/, 'Write "partitions" beside "config".'],
  [/^(default\.)?replication\.factor$/, 'Write "replicas" in the environment.'],
  [/\.replication\.throttled\./, 'Remove it: it is set and cleared by reassignments.'],
];

/** A message's `config` as Kafka takes it. A key that is neither Kafka's nor a known slip is left to the broker. */
export function readTopicConfig(
  typed: ReadonlyMap<string, ReadonlyMap<number, string>> | undefined,
  path: Path,
  report: Report,
): Record<string, string> {
  const config = new Map<string, string>();
  for (const [key, values] of typed ?? []) {
    const at = [...path, key];
    const value = [...values.values()].join(',');
    if (KAFKA_KEYS.includes(key)) {
      try {
        config.set(key, inKafkaUnits(key, value));
      } catch (error) {
        if (!(error instanceof MillraceError)) throw error;
        report.error(at, error.code, `${quoted(key)}: ${error.message}`);
      }
      continue;
    }
    const fix = VENDOR_KEY.test(key) ? '' : fixFor(key);
    if (fix) report.error(at, 'topic-config', `${quoted(key)} is not a topic setting. ${fix}`);
    else config.set(key, value);
    if (fix === undefined) {
      report.warning(
        at,
        'topic-config',
        `${quoted(key)} is not a topic setting of Apache Kafka. \`millrace plan\` asks the broker about it.`,
      );
    }
  }
  return Object.fromEntries(config);
}

function fixFor(key: string): string | undefined {
  const known = MISTAKEN.find(([pattern]) => pattern.test(key))?.[1];
  if (known) return known;
  const near = closest(key.replace(/^log\.(cleaner\.)?/, '').replace(/[_-]/g, '.'), KAFKA_KEYS);
  if (near) return `Did you mean "${near}"?`;
  return key.startsWith('log.') ? "Keys that start with log. are the broker's. Remove it." : undefined;
}

function inKafkaUnits(key: string, value: string): string {
  // Sizing works with these two. The values of the others are the broker's to judge.
  if (key === 'min.insync.replicas' && !/^[1-9]\d*$/.test(value))
    refuse(`${quoted(value)} is not allowed.`, 'Write a whole number, 1 or more.');
  if (key === 'cleanup.policy') {
    const policies = value.toLowerCase().split(/\s*,\s*/);
    if (policies.every((policy) => policy === 'delete' || policy === 'compact')) return policies.join(',');
    refuse(`${quoted(value)} is not allowed.`, 'Write delete, compact or [compact, delete].');
  }
  if (/^-?\d+$/.test(value)) return value;
  if (key.endsWith('.ms')) return String(parseDuration(value));
  if (key.endsWith('.bytes')) return String(parseSize(value));
  return /^(true|false)$/i.test(value) ? value.toLowerCase() : value;
}
