import { isUtf8 } from 'node:buffer';
import { Fault } from '../invalid-payload.ts';
import { MAX_PAYLOAD_BYTES, MAX_PAYLOAD_DEPTH, TOO_DEEP, TOO_LARGE } from '../limits.ts';

/** Avro's binary encoding of primitive values, read with every length checked against the bytes that are there. */
export class Input {
  readonly #bytes: Buffer;
  #position = 0;
  #depth = 0;
  /** Nulls and empty records take no bytes, so the length alone does not bound how many values a count can claim. */
  #allowance: number;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#allowance = 100_000 + 8 * bytes.length;
  }

  get isAtEnd(): boolean {
    return this.#position === this.#bytes.length;
  }

  /** Before a record, an array or a map. */
  enter(): void {
    if (++this.#depth > MAX_PAYLOAD_DEPTH) throw new Fault(TOO_DEEP);
    this.#claim(1);
  }

  leave(): void {
    this.#depth--;
  }

  boolean(): boolean {
    const byte = this.#bytes[this.#take(1)] as number;
    if (byte > 1) throw new Fault('is not an Avro boolean');
    return byte === 1;
  }

  int(): number {
    let zigzag = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.#bytes[this.#take(1)] as number;
      if (shift === 28 && byte > 0x0f) throw new Fault('is not an Avro int');
      zigzag |= (byte & 0x7f) << shift;
      if (byte < 0x80) return (zigzag >>> 1) ^ -(zigzag & 1);
    }
  }

  long(): bigint {
    let zigzag = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = this.#bytes[this.#take(1)] as number;
      if (shift === 63n && byte > 1) throw new Fault('is not an Avro long');
      zigzag |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return (zigzag >> 1n) ^ -(zigzag & 1n);
    }
  }

  float(): number {
    return this.#bytes.readFloatLE(this.#take(4));
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#take(8));
  }

  /** A copy, so that a small value does not keep a whole fetch in memory. */
  bytes(length = this.int()): Buffer {
    const start = this.#take(length);
    return Buffer.from(this.#bytes.subarray(start, start + length));
  }

  string(): string {
    const start = this.#take(this.int());
    const text = this.#bytes.toString('utf8', start, this.#position);
    if (text.includes('\uFFFD') && !isUtf8(this.#bytes.subarray(start, this.#position)))
      throw new Fault('is not valid UTF-8');
    return text;
  }

  /** The number of items in the next block of an array or a map; 0 at its end. */
  block(): number {
    const count = this.int();
    // A negative count is followed by the block's size in bytes.
    if (count < 0) this.int();
    this.#claim(Math.abs(count));
    return Math.abs(count);
  }

  #claim(values: number): void {
    this.#allowance -= values;
    if (this.#allowance < 0) throw new Fault('claims far more values than it has bytes');
  }

  #take(length: number): number {
    const start = this.#position;
    this.#position += length;
    if (length < 0 || this.#position > this.#bytes.length)
      throw new Fault('is cut short, or was written with another schema');
    return start;
  }
}

export class Output {
  #bytes = Buffer.allocUnsafe(256);
  #length = 0;
  #depth = 0;

  enter(): void {
    if (++this.#depth > MAX_PAYLOAD_DEPTH) throw new Fault(`${TOO_DEEP}, or contains itself`);
  }

  leave(): void {
    this.#depth--;
  }

  byte(value: number): void {
    const at = this.#reserve(1);
    this.#bytes[at] = value;
  }

  int(value: number): void {
    let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
    for (; zigzag > 0x7f; zigzag >>>= 7) this.byte((zigzag & 0x7f) | 0x80);
    this.byte(zigzag);
  }

  long(value: bigint): void {
    let zigzag = (value << 1n) ^ (value >> 63n);
    for (; zigzag > 0x7fn; zigzag >>= 7n) this.byte(Number(zigzag & 0x7fn) | 0x80);
    this.byte(Number(zigzag));
  }

  float(value: number): void {
    const at = this.#reserve(4);
    this.#bytes.writeFloatLE(value, at);
  }

  double(value: number): void {
    const at = this.#reserve(8);
    this.#bytes.writeDoubleLE(value, at);
  }

  raw(bytes: Uint8Array): void {
    const at = this.#reserve(bytes.length);
    this.#bytes.set(bytes, at);
  }

  string(text: string): void {
    const length = Buffer.byteLength(text);
    this.int(length);
    const at = this.#reserve(length);
    this.#bytes.write(text, at);
  }

  finish(): Buffer {
    return this.#bytes.subarray(0, this.#length);
  }

  /** It may replace `#bytes`, so that is read only afterwards. */
  #reserve(count: number): number {
    const start = this.#length;
    this.#length += count;
    if (this.#length <= this.#bytes.length) return start;
    if (this.#length > MAX_PAYLOAD_BYTES) throw new Fault(TOO_LARGE);
    const larger = Buffer.allocUnsafe(Math.min(2 * this.#length, MAX_PAYLOAD_BYTES));
    this.#bytes.copy(larger, 0, 0, start);
    this.#bytes = larger;
    return start;
  }
}
