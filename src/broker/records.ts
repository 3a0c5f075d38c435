import type { Bytes, Header } from '../core/bytes.ts';

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

/** A committed record, as read. Keys and header values arrive as strings exactly when they are all ASCII. */
export interface InputRecord {
  readonly offset: number;
  /** Epoch milliseconds. */
  readonly timestamp: number;
  readonly key: Bytes | null;
  /** May be a view of a larger buffer: copy it before keeping it for long. */
  readonly value: Buffer | null;
  readonly headers: readonly Header[];
}

/** A committed record that is still bytes. While it waits, the garbage collector has one small object to look after. */
export interface PackedInput {
  readonly offset: number;
  readonly timestamp: number;
  /** The bytes of its key, value and headers. */
  readonly size: number;
  unpack(): InputRecord;
  /** The same, with its own copy of its bytes. As a view, one waiting record keeps a whole fetch response alive. */
  detach(): PackedInput;
}

/** As `PackedInput.detach`, for a record that is unpacked. */
export function detach({ offset, timestamp, key, value, headers }: InputRecord): InputRecord {
  const own = <Value>(bytes: Value): Value => (Buffer.isBuffer(bytes) ? (Buffer.from(bytes) as Value) : bytes);
  return { offset, timestamp, key: own(key), value: own(value), headers: headers.map(([n, v]) => [n, own(v)]) };
}

export interface OutputRecord {
  readonly topic: string;
  /** Default: by the key's hash, as the producer's `partitioner` says; any partition for a null key. */
  readonly partition?: number | undefined;
  readonly key: Bytes | null;
  readonly value: Bytes | null;
  readonly headers: readonly Header[];
  /** Epoch milliseconds. Default: when it is written. */
  readonly timestamp?: number | undefined;
  /** Set by `Broker.pack`: the bytes of its key, value and headers, which are then slow to read. */
  readonly size?: number | undefined;
}

export type Compression = 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';

/** A partition's name in maps and messages, as Kafka's own tools write it. */
export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}-${partition}`;
}

/** Committed records that are not yet taken apart. Searching their bytes costs far less than that would. */
export interface RawBatch {
  /** Uncompressed, so every key, value and header stands in it whole. */
  readonly bytes: Buffer;
  readonly count: number;
  /** Of the first record. */
  readonly offset: number;
  readonly timestamp: number;
}
