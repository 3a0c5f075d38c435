import type { Bytes, Header } from '../../core/bytes.ts';
import { youngArray } from '../../core/young.ts';

export function malformed(): RangeError {
  return new RangeError('its records are malformed');
}

/** The last record's header names. Most records repeat them, and then share the strings and their hashes. */
const recentNames: string[] = new Array(32).fill('');
const LONGEST_RECENT_NAME = 64;

/** Reads the fields of records, and throws at any that reaches beyond its record. */
export class Cursor {
  position: number;
  readonly #bytes: Buffer;
  /** Where the current record ends. */
  #end: number;

  constructor(bytes: Buffer, start: number, end: number) {
    this.position = start;
    this.#end = end;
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

  /** Steps over the key, the value and the headers, and gives the number of headers. */
  skipFields(): number {
    this.#skip();
    this.#skip();
    const count = this.#length();
    for (let i = 0; i < count; i++) {
      if (this.#skip() < 0) throw malformed();
      this.#skip();
    }
    if (count < 0 || this.position !== this.#end) throw malformed();
    return count;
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
    const headers = youngArray<Header[]>();
    const base = this.position;
    // One call into Node for all of them; each value is then a slice of this string.
    const text = count === 0 ? '' : this.#bytes.toString('latin1', base, this.#end);
    for (let i = 0; i < count; i++) {
      const name = this.#name(i);
      const length = this.#length();
      const start = this.position;
      if (length < 0) {
        headers.push(youngArray(name, null));
        continue;
      }
      this.position += length;
      const value = this.#isAscii(start) ? text.slice(start - base, this.position - base) : this.#copy(start);
      headers.push(youngArray(name, value));
    }
    return headers;
  }

  #name(index: number): string {
    const bytes = this.#bytes;
    const length = this.#length();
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

  #skip(): number {
    const length = this.#length();
    if (length > 0) this.position += length;
    return length;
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
