import type { OutputRecord } from '../../../src/broker/records.ts';
import { loadCodecs } from '../../../src/kafka/batch/compression.ts';
import { type BatchOptions, encodeBatch } from '../../../src/kafka/batch/encoder.ts';
import * as at from '../../../src/kafka/batch/layout.ts';

export const codecs = await loadCodecs();

/** All the records in one batch. Await it if they are many and compressed. */
export function batchOf(records: readonly OutputRecord[], options: Partial<BatchOptions> = {}): Buffer {
  const producer = { producerId: 7n, producerEpoch: 0, sequence: 0, transactional: false };
  return encodeBatch(records, 0, { ...producer, codec: codecs.none, maxBytes: 2 ** 30, ...options }).bytes as Buffer;
}

/** Gives a changed batch the right checksum. */
export function reseal(batch: Buffer): Buffer {
  batch.writeUInt32BE(at.checksumOf(batch), at.CRC);
  return batch;
}
