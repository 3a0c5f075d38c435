// Reads records without a BigInt or a Buffer for each field, as the library's decoder makes, and checks their CRC.
import type { PartitionSink } from '../../broker/broker.ts';
import type { InputRecord } from '../../broker/records.ts';
import type { Bytes, Header } from '../../core/bytes.ts';
import type { Codecs } from './compression.ts';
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

/** The records of a verified batch from the offset `from` on, and their uncompressed size. Throws if it is malformed. */
export function decodeBatch(
  batch: Buffer,
  from: number,
  codecs: Codecs,
  passesOver?: PartitionSink['passesOver'],
): { records: InputRecord[]; bytes: number } {
  const attributes = batch.readInt16BE(at.ATTRIBUTES);
  const count = batch.readInt32BE(at.RECORD_COUNT);
  const records: InputRecord[] = [];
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

  const cursor = new Cursor(bytes);
  for (let i = 0; i < count; i++) {
    const end = cursor.beginRecord();
    const timeDelta = cursor.varint();
    const offset = baseOffset + cursor.varint();
    if (offset >= from) {
      const timestamp = appendTime ? baseTimestamp : baseTimestamp + timeDelta;
      records.push({ offset, timestamp, key: cursor.key(), value: cursor.value(), headers: cursor.headers() });
    }
    cursor.position = end;
  }
  if (cursor.position !== bytes.length) throw malformed();
  return { records, bytes: bytes.length };
}

function malformed(): RangeError {
  return new RangeError('its records are malformed');
}

/** The last record's header names. Most records repeat them, and then share the strings and their hashes. */
const recentNames: string[] = new Array(32).fill('');
const LONGEST_RECENT_NAME = 64;

class Cursor {
  position = 0;
  readonly #bytes: Buffer;
  /** Where the current record ends. */
  #end = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** Steps over a record's length and attributes, and gives its end. */
  beginRecord(): number {
    this.#end = this.#bytes.length;
    const length = this.#length();
    if (length < 1) throw malformed();
    this.#end = this.position + length;
    this.position++;
    return this.#end;
  }

  varint(): number {
    const bytes = this.#bytes;
    let zigzag = 0;
    for (let shift = 0; shift < 28; shift += 7) {
      if (this.position >= this.#end) throw malformed();
      const byte = bytes[this.position++] as number;
      zigzag |= (byte & 0x7f) << shift;
      if (byte < 0x80) return (zigzag >>> 1) ^ -(zigzag & 1);
    }
    let magnitude = zigzag >>> 1;
    for (let scale = 2 ** 27; scale < 2 ** 64 && this.position < this.#end; scale *= 0x80) {
      const byte = bytes[this.position++] as number;
      magnitude += (byte & 0x7f) * scale;
      if (byte < 0x80) return zigzag & 1 ? -magnitude - 1 : magnitude;
    }
    throw malformed();
  }

  key(): Bytes | null {
    const length = this.#length();
    if (length < 0) return null;
    const start = this.position;
    this.position += length;
    return this.#isAscii(start) ? this.#bytes.toString('latin1', start, this.position) : this.#copy(start);
  }

  value(): Buffer | null {
    const length = this.#length();
    if (length < 0) return null;
    this.position += length;
    return this.#bytes.subarray(this.position - length, this.position);
  }

  headers(): Header[] {
    const count = this.#length();
    if (count < 0) throw malformed();
    const headers: Header[] = [];
    const base = this.position;
    // One call into Node for all of them; each value is then a slice of this string.
    const text = count === 0 ? '' : this.#bytes.toString('latin1', base, this.#end);
    for (let i = 0; i < count; i++) {
      const name = this.#name(i);
      const length = this.#length();
      const start = this.position;
      if (length < 0) {
        headers.push([name, null]);
        continue;
      }
      this.position += length;
      headers.push([name, this.#isAscii(start) ? text.slice(start - base, this.position - base) : this.#copy(start)]);
    }
    if (this.position !== this.#end) throw malformed();
    return headers;
  }

  #name(index: number): string {
    const bytes = this.#bytes;
    const length = this.#length();
    if (length < 0) throw malformed();
    const start = this.position;
    this.position += length;
    const recent = recentNames[index];
    if (recent?.length === length) {
      let same = 0;
      while (same < length && recent.charCodeAt(same) === bytes[start + same]) same++;
      if (same === length) return recent;
    }
    const name = bytes.toString('utf8', start, this.position);
    if (recent !== undefined && length <= LONGEST_RECENT_NAME && this.#isAscii(start)) recentNames[index] = name;
    return name;
  }

  /** A length that stays within the record. -1 for null. */
  #length(): number {
    const length = this.varint();
    if (length < -1 || length > this.#end - this.position) throw malformed();
    return length;
  }

  #isAscii(start: number): boolean {
    const bytes = this.#bytes;
    let seen = 0;
    for (let i = start, end = this.position; i < end; i++) seen |= bytes[i] as number;
    return seen < 0x80;
  }

  /** Keys and headers are kept longer than values, and a view would keep the whole fetch alive with them. */
  #copy(start: number): Buffer {
    return Buffer.from(this.#bytes.subarray(start, this.position));
  }
}
