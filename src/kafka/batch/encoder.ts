// Joins packed records into a batch. The library's encoder allocates a Buffer for every field.
import type { OutputRecord } from '../../broker/records.ts';
import type { Codec } from './compression.ts';
import * as at from './layout.ts';
import { PackedOutput } from './packed-output.ts';
import { varintSize, writeVarint } from './varint.ts';

export interface ProducerEpoch {
  readonly producerId: bigint;
  readonly producerEpoch: number;
}

export interface BatchOptions extends ProducerEpoch {
  readonly sequence: number;
  readonly transactional: boolean;
  readonly codec: Codec;
  /** The batch's size before compression. Its first record goes in whatever its size. */
  readonly maxBytes: number;
}

export interface EncodedBatch {
  /** A promise, if another thread compresses it. */
  readonly bytes: Buffer | Promise<Buffer>;
  /** How many of the records it holds. */
  readonly count: number;
  readonly uncompressedBytes: number;
}

/** Twice this is still exact, as the zigzag encoding of a time difference needs. */
const LATEST_TIME = 2 ** 52 - 1;

export class RecordTooLarge extends RangeError {
  constructor() {
    super(`it is larger than ${at.MAX_RECORDS_BYTES >> 20} MiB`);
  }
}

/** Encodes as many as fit of `records`, from the index `from` on. Throws if the first of them cannot be encoded. */
export function encodeBatch(records: readonly OutputRecord[], from: number, options: BatchOptions): EncodedBatch {
  const now = Date.now();
  const timeOf = ({ timestamp }: OutputRecord): number => Math.trunc(timestamp ?? now);
  const baseTimestamp = timeOf(records[from] as OutputRecord);
  const chosen: PackedOutput[] = [];
  let maxTimestamp = baseTimestamp;
  let uncompressedBytes = at.RECORDS;
  while (from + chosen.length < records.length) {
    const record = PackedOutput.of(records[from + chosen.length] as OutputRecord);
    const timestamp = timeOf(record);
    const size = sizeOf(record, timestamp - baseTimestamp, chosen.length);
    const next = uncompressedBytes + varintSize(size) + size;
    const valid = timestamp >= 0 && timestamp <= LATEST_TIME;
    if (chosen.length > 0 && (next > options.maxBytes || !valid)) break;
    if (!valid) throw new RangeError(`its timestamp is ${record.timestamp}`);
    if (size > at.MAX_RECORDS_BYTES) throw new RecordTooLarge();
    if (timestamp > maxTimestamp) maxTimestamp = timestamp;
    uncompressedBytes = next;
    chosen.push(record);
  }

  const bytes = Buffer.allocUnsafe(uncompressedBytes);
  let position = at.RECORDS;
  for (let index = 0; index < chosen.length; index++) {
    const record = chosen[index] as PackedOutput;
    const timeDelta = timeOf(record) - baseTimestamp;
    position = writeVarint(bytes, position, sizeOf(record, timeDelta, index));
    bytes[position++] = 0;
    position = writeVarint(bytes, writeVarint(bytes, position, timeDelta), index);
    position += record.copyTo(bytes, position);
  }

  const count = chosen.length;
  at.writeInt64(bytes, 0, at.BASE_OFFSET);
  bytes.writeInt32BE(-1, at.LEADER_EPOCH);
  bytes[at.MAGIC] = 2;
  bytes.writeInt16BE(options.codec.id | (options.transactional ? at.TRANSACTIONAL_BIT : 0), at.ATTRIBUTES);
  bytes.writeInt32BE(count - 1, at.LAST_OFFSET_DELTA);
  at.writeInt64(bytes, baseTimestamp, at.BASE_TIMESTAMP);
  at.writeInt64(bytes, maxTimestamp, at.MAX_TIMESTAMP);
  bytes.writeBigInt64BE(options.producerId, at.PRODUCER_ID);
  bytes.writeInt16BE(options.producerEpoch, at.PRODUCER_EPOCH);
  bytes.writeInt32BE(options.sequence, at.BASE_SEQUENCE);
  bytes.writeInt32BE(count, at.RECORD_COUNT);
  return { bytes: options.codec.id === 0 ? seal(bytes) : compress(bytes, options.codec), count, uncompressedBytes };
}

function compress(batch: Buffer, codec: Codec): Buffer | Promise<Buffer> {
  const withHeader = (records: Buffer): Buffer => seal(Buffer.concat([batch.subarray(0, at.RECORDS), records]));
  const records = codec.compress(batch.subarray(at.RECORDS));
  return records instanceof Promise ? records.then(withHeader) : withHeader(records);
}

/** Writes the two fields that depend on all its bytes. */
function seal(batch: Buffer): Buffer {
  batch.writeInt32BE(batch.length - at.PREFIX, at.LENGTH);
  batch.writeUInt32BE(at.checksumOf(batch), at.CRC);
  return batch;
}

/** A record in its batch, after its length: attributes, time, offset and fields. */
function sizeOf({ size }: PackedOutput, timeDelta: number, index: number): number {
  return 1 + varintSize(timeDelta) + varintSize(index) + size;
}
