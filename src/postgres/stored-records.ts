import { isUtf8 } from 'node:buffer';
import type { OutputRecord } from '../broker/records.ts';
import type { Bytes } from '../core/bytes.ts';

/** Text stays readable in the table; other bytes, such as Avro's, are wrapped. */
type StoredBytes = string | { readonly base64: string } | null;

interface StoredRecord {
  readonly topic: string;
  readonly key: StoredBytes;
  readonly value: StoredBytes;
  readonly headers: readonly (readonly [string, StoredBytes])[];
}

/** The outbox's `records` column: finished Kafka records, so that any replica of any age can relay them. */
export function storeRecords(records: readonly OutputRecord[]): string {
  const stored = records.map(
    ({ topic, key, value, headers }): StoredRecord => ({
      topic,
      key: storeBytes(key),
      value: storeBytes(value),
      headers: headers.map(([name, bytes]) => [name, storeBytes(bytes)]),
    }),
  );
  return JSON.stringify(stored);
}

/** The relay's hottest code. Most records are all text, and need no copy. */
export function restoreRecords(json: string): OutputRecord[] {
  return (JSON.parse(json) as StoredRecord[]).map((record) => {
    const { topic, key, value, headers } = record;
    if (isText(key) && isText(value) && headers.every((header) => isText(header[1]))) return record as OutputRecord;
    return {
      topic,
      key: restoreBytes(key),
      value: restoreBytes(value),
      headers: headers.map(([name, bytes]) => [name, restoreBytes(bytes)]),
    };
  });
}

function isText(stored: StoredBytes): boolean {
  return typeof stored === 'string';
}

function storeBytes(bytes: Bytes | null): StoredBytes {
  if (bytes === null || typeof bytes === 'string') return bytes;
  return isUtf8(bytes) ? bytes.toString() : { base64: bytes.toString('base64') };
}

function restoreBytes(stored: StoredBytes): Bytes | null {
  return stored === null || typeof stored === 'string' ? stored : Buffer.from(stored.base64, 'base64');
}
