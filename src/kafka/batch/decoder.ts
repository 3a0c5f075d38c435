// Reads records without a BigInt or a Buffer for each field, as the library's decoder makes, and checks their CRC.
import type { PartitionSink } from '../../broker/broker.ts';
import type { InputRecord, PackedInput } from '../../broker/records.ts';
import type { Bytes, Header } from '../../core/bytes.ts';
import type { Codecs } from './compression.ts';
import { Cursor, malformed } from './cursor.ts';
import * as at from './layout.ts';

/** The size of the batch that starts at `start`, or 0 if not even that much of it is there. */
export function batchSize(bytes: Buffer, start: number): number {
  return start + at.PREFIX <= bytes.length ? at.PREFIX + bytes.readUInt32BE(start + at.LENGTH) : 0;
}

/** The offset after the batch that starts at `start`. Compaction leaves it as it was, even in an emptied batch. */
export function offsetAfter(bytes: Buffer, start: number): number {
  return at.readInt64(bytes, start + at.BASE_OFFSET) + bytes.readInt32BE(start + at.LAST_OFFSET_DELTA) + 1;
}

/** Throws unless this is one whole, undamaged batch. Nothing in its header can be trusted before that. */
export function verifyBatch(batch: Buffer): void {
  if (batch.length > at.MAGIC && batch[at.MAGIC] !== 2) {
    throw new RangeError(`it has the message format ${batch[at.MAGIC]}, and only 2 (Kafka 0.11 and later) is read`);
  }
  if (batch.length < at.RECORDS) throw new RangeError('it is shorter than its header');
  if (batch.readUInt32BE(at.CRC) !== at.checksumOf(batch)) throw new RangeError('its checksum is wrong');
}

export interface Decoded {
  readonly records: PackedInput[];
  /** The whole batch's size, uncompressed. */
  readonly bytes: number;
  /** Set if these are not its last records: the offset from which to decode it again. */
  readonly restAt?: number | undefined;
}

/** A larger batch is decoded a part at a time, so that many partitions together keep no more than one inflated. */
const PART_BYTES = 16 * 1024 * 1024;
const PART_RECORDS_AND_HEADERS = 200_000;

/** The records of a verified batch from the offset `from` on. Throws if it is malformed or over a limit. */
export function decodeBatch(
  batch: Buffer,
  from: number,
  codecs: Codecs,
  passesOver?: PartitionSink['passesOver'],
): Decoded {
  const attributes = batch.readInt16BE(at.ATTRIBUTES);
  const count = batch.readInt32BE(at.RECORD_COUNT);
  const records: PackedInput[] = [];
  if (count === 0) return { records, bytes: 0 };
  const codec = Object.values(codecs).find(({ id }) => id === (attributes & at.CODEC_BITS));
  if (!codec) throw new RangeError(`it has the unknown compression ${attributes & at.CODEC_BITS}`);
  const bytes = codec.decompress(batch.subarray(at.RECORDS));
  const baseOffset = at.readInt64(batch, at.BASE_OFFSET);
  const appendTime = (attributes & at.LOG_APPEND_TIME_BIT) !== 0;
  const baseTimestamp = at.readInt64(batch, appendTime ? at.MAX_TIMESTAMP : at.BASE_TIMESTAMP);
  const isPassedOver =
    baseOffset >= from && passesOver?.({ bytes, count, offset: baseOffset, timestamp: baseTimestamp });
  if (isPassedOver) return { records, bytes: bytes.length };

  const cursor = new Cursor(bytes, 0, bytes.length);
  const isLarge = bytes.length > PART_BYTES;
  let [partBytes, partItems] = [0, 0];
  for (let i = 0; i < count; i++) {
    const end = cursor.beginRecord();
    const timeDelta = cursor.varint();
    const offset = baseOffset + cursor.varint();
    if (offset >= from) {
      const timestamp = appendTime ? baseTimestamp : baseTimestamp + timeDelta;
      const [start, size] = [cursor.position, end - cursor.position];
      const headers = cursor.skipFields();
      partBytes += size;
      partItems += 1 + headers;
      const isFull = partBytes > PART_BYTES || partItems > PART_RECORDS_AND_HEADERS;
      if (records.length > 0 && (isFull || headers > at.MAX_HEADERS)) {
        if (offset <= (records.at(-1) as PackedInput).offset || offset >= offsetAfter(batch, 0)) throw malformed();
        return { records, bytes: bytes.length, restAt: offset };
      }
      checkLimits(size, headers);
      const record = new BatchRecord(offset, timestamp, bytes, start, size);
      records.push(isLarge ? record.detach() : record);
    }
    cursor.position = end;
  }
  if (cursor.position !== bytes.length) throw malformed();
  return { records, bytes: bytes.length };
}

function checkLimits(size: number, headers: number): void {
  if (size > at.MAX_RECORDS_BYTES) throw new at.OverLimit(`a record has over ${at.MAX_RECORDS_BYTES >> 20} MiB`);
  if (headers > at.MAX_HEADERS) throw new at.OverLimit(`a record has over ${at.MAX_HEADERS} headers`);
}

/** Not a literal, for the reason in `core/young.ts`. */
class UnpackedRecord implements InputRecord {
  readonly offset: number;
  readonly timestamp: number;
  readonly key: Bytes | null;
  readonly value: Buffer | null;
  readonly headers: readonly Header[];

  constructor({ offset, timestamp }: PackedInput, cursor: Cursor) {
    this.offset = offset;
    this.timestamp = timestamp;
    this.key = cursor.key();
    this.value = cursor.value();
    this.headers = cursor.headers();
  }
}

/** A record's place in its batch. Its fields have been checked, so unpacking cannot fail. */
class BatchRecord implements PackedInput {
  readonly offset: number;
  readonly size: number;
  readonly timestamp: number;
  readonly #bytes: Buffer;
  readonly #start: number;

  constructor(offset: number, timestamp: number, bytes: Buffer, start: number, size: number) {
    this.offset = offset;
    this.size = size;
    this.timestamp = timestamp;
    this.#bytes = bytes;
    this.#start = start;
  }

  unpack(): InputRecord {
    return new UnpackedRecord(this, new Cursor(this.#bytes, this.#start, this.#start + this.size));
  }

  detach(): PackedInput {
    const own = Buffer.from(this.#bytes.subarray(this.#start, this.#start + this.size));
    return new BatchRecord(this.offset, this.timestamp, own, 0, this.size);
  }
}
