// Writes each record once, straight into its batch. The library's encoder allocates a Buffer for every field.
import type { OutputRecord } from '../../broker/records.ts';
import { type Bytes, byteLength } from '../../core/bytes.ts';
import type { Codec } from './compression.ts';
import * as at from './layout.ts';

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
  readonly bytes: Buffer;
  /** How many of the records it holds. */
  readonly count: number;
  readonly uncompressedBytes: number;
}

/** Batches are cut from a slab, so that a small one costs no allocation and a large one no growing. */
const SLAB_BYTES = 4 * 1024 * 1024;
/** Up to this length a loop copies a string faster than a call into Node does. */
const SHORT_TEXT = 64;
const NOT_ASCII = -1;

let slab = Buffer.alloc(0);
let slabUsed = 0;

/** Encodes as many as fit of `records`, from the index `from` on. Throws if the first of them cannot be encoded. */
export function encodeBatch(records: readonly OutputRecord[], from: number, options: BatchOptions): EncodedBatch {
  const now = Date.now();
  const baseTimestamp = Math.trunc(records[from]?.timestamp ?? now);
  let maxTimestamp = baseTimestamp;
  let end = at.RECORDS;
  let count = 0;
  let exact = false;
  while (from + count < records.length) {
    const record = records[from + count] as OutputRecord;
    const timestamp = Math.trunc(record.timestamp ?? now);
    const valueBytes = byteLength(record.value);
    const size = recordSize(record, valueBytes, timestamp - baseTimestamp, count, exact);
    const next = end + varintSize(size) + size;
    const valid = timestamp >= 0 && timestamp <= LATEST_TIME;
    if (count > 0 && (next > options.maxBytes || !valid)) break;
    if (!valid) throw new RangeError(`its timestamp is ${record.timestamp}`);
    if (size > at.MAX_RECORDS_BYTES) throw new RecordTooLarge();
    reserve(next, end);
    let position = writeVarint(slab, slabUsed + end, size);
    slab[position++] = 0;
    position = writeVarint(slab, position, timestamp - baseTimestamp);
    position = writeVarint(slab, position, count);
    // Keys and headers are taken for ASCII until one is not; then this record is measured and written again.
    exact = !writeFields(slab, position, record, valueBytes, exact);
    if (exact) continue;
    if (timestamp > maxTimestamp) maxTimestamp = timestamp;
    end = next;
    count++;
  }

  const uncompressedBytes = end;
  if (options.codec.id !== 0) {
    const compressed = options.codec.compress(slab.subarray(slabUsed + at.RECORDS, slabUsed + end));
    end = at.RECORDS + compressed.length;
    reserve(end, 0);
    slab.set(compressed, slabUsed + at.RECORDS);
  }
  const bytes = slab.subarray(slabUsed, slabUsed + end);
  slabUsed += end;
  if (slab.length > SLAB_BYTES) [slab, slabUsed] = [Buffer.alloc(0), 0];

  at.writeInt64(bytes, 0, at.BASE_OFFSET);
  bytes.writeInt32BE(end - at.PREFIX, at.LENGTH);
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
  bytes.writeUInt32BE(at.checksumOf(bytes), at.CRC);
  return { bytes, count, uncompressedBytes };
}

/** Twice this is still exact, as the zigzag encoding of a time difference needs. */
const LATEST_TIME = 2 ** 52 - 1;

export class RecordTooLarge extends RangeError {
  constructor() {
    super(`it is larger than ${at.MAX_RECORDS_BYTES >> 20} MiB`);
  }
}

/** Makes room for a batch of `size` bytes, of which `written` are there already. */
function reserve(size: number, written: number): void {
  if (slabUsed + size <= slab.length) return;
  const fresh = Buffer.allocUnsafeSlow(Math.max(size, SLAB_BYTES));
  if (written > at.RECORDS) slab.copy(fresh, 0, slabUsed, slabUsed + written);
  [slab, slabUsed] = [fresh, 0];
}

function recordSize(record: OutputRecord, valueBytes: number, time: number, index: number, exact: boolean): number {
  const { headers } = record;
  let size = 1 + varintSize(time) + varintSize(index) + fieldSize(record.key, exact);
  size += varintSize(valueBytes) + valueBytes + varintSize(headers.length);
  for (const header of headers) size += fieldSize(header[0], exact) + fieldSize(header[1], exact);
  return size;
}

function fieldSize(field: Bytes | null, exact: boolean): number {
  if (field === null) return 1;
  const length = exact || field.length > SHORT_TEXT ? byteLength(field) : field.length;
  return varintSize(length) + length;
}

/** False if it met a short string that is not ASCII, and was not told to expect one. */
function writeFields(bytes: Buffer, start: number, record: OutputRecord, valueBytes: number, exact: boolean): boolean {
  let position = writeField(bytes, start, record.key, exact);
  if (position === NOT_ASCII) return false;
  position = writeMeasured(bytes, position, record.value, valueBytes);
  position = writeVarint(bytes, position, record.headers.length);
  for (const header of record.headers) {
    position = writeField(bytes, position, header[0], exact);
    if (position !== NOT_ASCII) position = writeField(bytes, position, header[1], exact);
    if (position === NOT_ASCII) return false;
  }
  return true;
}

function writeField(bytes: Buffer, start: number, field: Bytes | null, exact: boolean): number {
  if (exact || typeof field !== 'string' || field.length > SHORT_TEXT) {
    return writeMeasured(bytes, start, field, byteLength(field));
  }
  const { length } = field;
  const position = writeVarint(bytes, start, length);
  let seen = 0;
  for (let i = 0; i < length; i++) {
    const unit = field.charCodeAt(i);
    seen |= unit;
    bytes[position + i] = unit;
  }
  return seen < 0x80 ? position + length : NOT_ASCII;
}

function writeMeasured(bytes: Buffer, start: number, field: Bytes | null, length: number): number {
  if (field === null) return writeVarint(bytes, start, -1);
  const position = writeVarint(bytes, start, length);
  if (typeof field !== 'string') bytes.set(field, position);
  // Text that takes one byte a character is ASCII, and as Latin-1 it is simply copied.
  else if (length > 0) bytes.write(field, position, length, length === field.length ? 'latin1' : 'utf8');
  return position + length;
}

function varintSize(value: number): number {
  if (value >= -64 && value < 64) return 1;
  let size = 1;
  for (let rest = value < 0 ? -2 * value - 1 : 2 * value; rest >= 0x80; rest = Math.floor(rest / 0x80)) size++;
  return size;
}

/** Zigzag, by arithmetic rather than by shifts, which stop at 32 bits. */
function writeVarint(bytes: Buffer, start: number, value: number): number {
  let position = start;
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) bytes[position++] = (rest & 0x7f) | 0x80;
  bytes[position++] = rest;
  return position;
}
