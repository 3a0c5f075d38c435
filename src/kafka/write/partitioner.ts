import type { OutputRecord } from '../../broker/records.ts';
import type { Bytes } from '../../core/bytes.ts';

const scratch = Buffer.allocUnsafeSlow(1024);
const MIX = 0x5bd1e995;

/** Kafka's murmur2. The library's gives the same, but computes with BigInts. */
export function murmur2(key: Bytes): number {
  if (typeof key !== 'string') return hash(key, key.length);
  // No UTF-16 unit takes more than three bytes.
  if (key.length * 3 > scratch.length) return murmur2(Buffer.from(key));
  return hash(scratch, scratch.write(key));
}

function hash(bytes: Buffer, length: number): number {
  let h = 0x9747b28c ^ length;
  const tail = length & 3;
  for (let i = 0; i < length - tail; i += 4) {
    const k = Math.imul(bytes.readInt32LE(i), MIX);
    h = Math.imul(h, MIX) ^ Math.imul(k ^ (k >>> 24), MIX);
  }
  if (tail > 0) h = Math.imul(h ^ bytes.readUIntLE(length - tail, tail), MIX);
  h = Math.imul(h ^ (h >>> 13), MIX);
  return h ^ (h >>> 15);
}

/** Picks partitions for one topic: by key as Java's producer does, and in turn for records without one. */
export class Partitioner {
  #turn = Math.floor(Math.random() * 1024);

  pick({ partition, key }: OutputRecord, count: number): number {
    if (partition !== undefined) return partition;
    if (count === 1) return 0;
    if (key !== null) return (murmur2(key) & 0x7fffffff) % count;
    this.#turn = (this.#turn + 1) % count;
    return this.#turn;
  }
}
