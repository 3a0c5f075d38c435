import { type CompressCallback, constants, gunzipSync, gzip, gzipSync } from 'node:zlib';
import { compressionsAlgorithms } from '@platformatic/kafka';
import type { Compression } from '../../broker/records.ts';
import { loadZstd } from '../node20.ts';
import { lz4Size, snappySize, zstdSize } from './inflated-size.ts';
import { MAX_INFLATED_BYTES, OverLimit } from './layout.ts';

export interface Codec {
  /** As in a batch's attributes. */
  readonly id: number;
  /** A promise, if another thread does the work. */
  compress(data: Buffer): Buffer | Promise<Buffer>;
  /** Throws rather than give more than `MAX_INFLATED_BYTES`. */
  decompress(data: Buffer): Buffer;
}

export type Codecs = Readonly<Record<Compression, Codec>>;

/** Less is compressed sooner than another thread's answer would come. */
const WORTH_A_THREAD = 32 * 1024;
/** Milliseconds. Handlers share Node's thread pool, and may keep it busy for longer than a transaction lasts. */
const WAIT_FOR_POOL = 100;

/** Jobs that the pool has had for longer, and still has. Each keeps its batch in memory, so no more are added. */
let overdue = 0;

function offThread(
  here: (data: Buffer) => Buffer,
  inPool: ((data: Buffer, done: CompressCallback) => void) | undefined,
): Codec['compress'] {
  return (data) => {
    if (!inPool || data.length < WORTH_A_THREAD || overdue > 0) return here(data);
    return new Promise<Buffer | undefined>((resolve) => {
      let isOverdue = false;
      const timer = setTimeout(() => {
        isOverdue = true;
        overdue++;
        resolve(undefined);
      }, WAIT_FOR_POOL);
      inPool(data, (_error, compressed) => {
        clearTimeout(timer);
        if (isOverdue) overdue--;
        resolve(compressed);
      });
    }).then((compressed) => compressed ?? here(data));
  };
}

function overLimit(): OverLimit {
  return new OverLimit(`it would inflate to over ${MAX_INFLATED_BYTES >> 20} MiB`);
}

function allowed(size: number): number {
  if (size > MAX_INFLATED_BYTES) throw overLimit();
  return size;
}

function gunzip(data: Buffer): Buffer {
  // Gzip ends with its inflated size. Output that fits one chunk is not copied together afterwards.
  const chunkSize = Math.max(constants.Z_DEFAULT_CHUNK, allowed(data.readUInt32LE(data.length - 4)) + 1);
  try {
    return gunzipSync(data, { maxOutputLength: MAX_INFLATED_BYTES, chunkSize });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? overLimit() : error;
  }
}

function fromLibrary(name: 'snappy' | 'lz4', sizeOf: (data: Buffer) => number): Codec {
  const { bitmask, compressSync, decompressSync } = compressionsAlgorithms[name];
  return {
    id: bitmask,
    compress: compressSync,
    decompress(data) {
      allowed(sizeOf(data));
      return decompressSync(data);
    },
  };
}

export async function loadCodecs(): Promise<Codecs> {
  const zstd = await loadZstd();
  return {
    none: { id: 0, compress: (data) => data, decompress: (data) => data },
    gzip: {
      id: 1,
      // Each chunk of output takes a turn of the event loop.
      compress: offThread(gzipSync, (data, done) => gzip(data, { chunkSize: data.length }, done)),
      decompress: gunzip,
    },
    snappy: fromLibrary('snappy', snappySize),
    lz4: fromLibrary('lz4', lz4Size),
    zstd: {
      id: 4,
      compress: offThread(zstd.compress, zstd.compressInPool),
      decompress: (data) => zstd.decompress(data, allowed(zstdSize(data))),
    },
  };
}
