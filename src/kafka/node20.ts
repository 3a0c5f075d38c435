// What the client library needs and Node 20 lacks. Each part is active only where Node has no such thing.
import zlib from 'node:zlib';
import { deferred } from '../core/deferred.ts';

if (!('withResolvers' in Promise)) {
  Object.defineProperty(Promise, 'withResolvers', { value: deferred, writable: true, configurable: true });
}

export interface Zstd {
  compress(data: Buffer): Buffer;
  /** The same in Node's thread pool. WebAssembly cannot run there. */
  compressInPool?(data: Buffer, done: zlib.CompressCallback): void;
  /** `size` is at least that of the result. It throws rather than give more. */
  decompress(data: Buffer, size: number): Buffer;
}

interface NativeZstd {
  zstdCompress(data: Buffer, options: zlib.ZlibOptions & { pledgedSrcSize: number }, done: zlib.CompressCallback): void;
  zstdCompressSync(data: Buffer, options: zlib.ZlibOptions): Buffer;
  zstdDecompressSync(data: Buffer, options: zlib.ZlibOptions): Buffer;
}

function nativeZstd({ zstdCompress, zstdCompressSync, zstdDecompressSync }: NativeZstd): Zstd {
  // Output that fits one chunk is not copied together afterwards.
  const chunkFor = (size: number): number => Math.max(zlib.constants.Z_MIN_CHUNK, size + 1);
  return {
    compress: (data) => zstdCompressSync(data, { chunkSize: chunkFor(data.length >> 1) }),
    // Unless it is told the size, the frame lacks it, and readers must guess.
    compressInPool: (data, done) =>
      zstdCompress(data, { chunkSize: chunkFor(data.length >> 1), pledgedSrcSize: data.length }, done),
    decompress: (data, size) =>
      zstdDecompressSync(data, { maxOutputLength: Math.max(1, size), chunkSize: chunkFor(size) }),
  };
}

async function wasmZstd(): Promise<Zstd> {
  const wasm = await import('@bokuweb/zstd-wasm');
  try {
    wasm.compress(new Uint8Array(1));
  } catch {
    // Only if nobody else has: after a second start, the module's functions and its memory no longer belong together.
    await wasm.init();
  }
  const view = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  return {
    // In WebAssembly the usual level, 3, takes at least twice as long for much the same size.
    compress: (data) => view(wasm.compress(data, 1)),
    decompress: (data, size) => view(wasm.decompress(data, { defaultHeapSize: size })),
  };
}

let loading: Promise<Zstd> | undefined;

export function loadZstd(): Promise<Zstd> {
  loading ??= 'zstdCompressSync' in zlib ? Promise.resolve(nativeZstd(zlib as unknown as NativeZstd)) : wasmZstd();
  return loading;
}
