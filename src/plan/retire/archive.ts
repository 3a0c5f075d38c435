import { mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Extent } from '../../broker/admin.ts';
import type { Reader } from '../../broker/broker.ts';
import type { InputRecord } from '../../broker/records.ts';
import { toJsonBytes } from '../../core/bytes.ts';
import { MillraceError, messageOf } from '../../core/errors.ts';
import { readRange } from '../read-range.ts';

export interface Archive {
  readonly file: string;
  readonly records: number;
}

/** Saves a topic's committed records as JSON lines. The file gets its name only once it is whole and on disk. */
export async function archive(
  reader: Reader,
  topic: { readonly name: string; readonly id: string; readonly extents: readonly Extent[] },
  directory: string,
): Promise<Archive> {
  // A folder for each topic, since a topic's name alone may be nearly as long as a file's can be.
  const folder = join(directory, topic.name);
  const file = join(folder, `${topic.id}.jsonl`);
  const partial = `${file}.partial`;
  let records = 0;
  try {
    await mkdir(folder, { recursive: true });
    const handle = await open(partial, 'w', 0o600);
    try {
      const head = { format: 'millrace-archive', version: 1, topic: topic.name, partitions: topic.extents.length };
      await handle.appendFile(`${JSON.stringify(head)}\n`);
      for (const [partition, { earliest, end }] of topic.extents.entries()) {
        for await (const batch of readRange(reader, { topic: topic.name, partition }, earliest, end)) {
          await handle.appendFile(batch.map((record) => lineOf(partition, record)).join(''));
          records += batch.length;
        }
      }
      await handle.sync();
      await rename(partial, file);
    } finally {
      await handle.close();
      await rm(partial, { force: true });
    }
  } catch (cause) {
    throw new MillraceError('archive-failed', `Cannot archive to ${folder}: ${messageOf(cause)}`, { cause });
  }
  return { file, records };
}

function lineOf(partition: number, { offset, timestamp, key, value, headers }: InputRecord): string {
  const line = {
    partition,
    offset,
    timestamp,
    key: toJsonBytes(key),
    value: toJsonBytes(value),
    headers: headers.map(([name, bytes]) => [name, toJsonBytes(bytes)]),
  };
  return `${JSON.stringify(line)}\n`;
}
