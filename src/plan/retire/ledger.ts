import type { Admin } from '../../broker/admin.ts';
import type { Broker, Reader } from '../../broker/broker.ts';
import { MillraceError } from '../../core/errors.ts';
import { readRange } from '../read-range.ts';
import type { Sighting } from './idleness.ts';

const VERSION = 1;

/**
 * Where `retire` keeps what it has seen: a compacted topic, keyed by topic name. A group's offsets would expire after
 * a week, and a file would be missing from the next checkout. No catalog can yield this name.
 */
export function ledgerTopicOf(prefix: string): string {
  return `${prefix}internal.retirement-ledger`;
}

export async function readLedger(admin: Admin, reader: Reader, topic: string): Promise<Map<string, Sighting>> {
  const sightings = new Map<string, Sighting>();
  if (!(await admin.topics([topic])).has(topic)) return sightings;
  const partition = { topic, partition: 0 };
  const [extent] = await admin.extents([partition]);
  for await (const records of readRange(reader, partition, extent?.earliest ?? 0, extent?.end ?? 0)) {
    for (const { key, value } of records) {
      const sighting = value && decodeSighting(value.toString());
      if (sighting) sightings.set(String(key), sighting);
      else sightings.delete(String(key));
    }
  }
  return sightings;
}

/** Null forgets a topic. The ledger is created with its first entry. */
export async function writeLedger(
  { admin, broker }: { readonly admin: Admin; readonly broker: Broker },
  { name, replicas }: { readonly name: string; readonly replicas: number },
  entries: ReadonlyMap<string, Sighting | null>,
): Promise<void> {
  if (entries.size === 0) return;
  if (!(await admin.topics([name])).has(name)) {
    const ledger = { name, partitions: 1, replicas, config: { 'cleanup.policy': 'compact' } };
    const [refusal] = await admin.createTopics([ledger]);
    if (refusal && refusal.code !== 'TOPIC_ALREADY_EXISTS') {
      throw new MillraceError('ledger-refused', `Cannot create ${name} to keep the evidence in: ${refusal.message}`, {
        next: 'Run retire as a principal that may create, read and write that topic.',
      });
    }
    await admin.untilServed([ledger]);
  }
  const producer = broker.producer({ clientId: 'millrace-retire', compression: () => 'none' });
  try {
    await Promise.all(
      [...entries].map(([key, sighting]) => {
        const value = sighting && JSON.stringify({ version: VERSION, ...sighting });
        return producer.send({ topic: name, partition: 0, key, value, headers: [] });
      }),
    );
  } finally {
    await producer.close();
  }
}

/** What cannot be read, a later version included, is no evidence: the wait starts again. */
export function decodeSighting(text: string): Sighting | undefined {
  try {
    const { version, topicId, ends, seenAt, writtenAfter } = JSON.parse(text);
    const valid =
      version === VERSION && typeof topicId === 'string' && [...ends, seenAt, writtenAfter ?? 0].every(Number.isFinite);
    return valid ? { topicId, ends, seenAt, writtenAfter } : undefined;
  } catch {
    return undefined;
  }
}
