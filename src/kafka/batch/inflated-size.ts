// The most that compressed data can inflate to, read from its framing alone. The WebAssembly codecs take no limit,
// and never give back the memory that one huge batch makes them take. Each function throws on framing that is cut short.

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');

/** Java's clients write chunks in xerial's framing; others write one bare block. */
export function snappySize(data: Buffer): number {
  if (!data.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return snappyBlockSize(data, 0);
  let size = 0;
  for (let at = 16; at < data.length; at += 4 + data.readUInt32BE(at)) size += snappyBlockSize(data, at + 4);
  return size;
}

function snappyBlockSize(data: Buffer, start: number): number {
  let size = 0;
  for (let i = 0; i < 5; i++) {
    const byte = data.readUInt8(start + i);
    size += (byte & 0x7f) * 128 ** i;
    if (byte < 0x80) return size;
  }
  throw new RangeError('its snappy length is malformed');
}

export function lz4Size(data: Buffer): number {
  let size = 0;
  for (let at = 0; at < data.length; ) {
    if (data.readUInt32LE(at) !== 0x184d2204) throw new RangeError('it is not an lz4 frame');
    const flags = data.readUInt8(at + 4);
    const fullBlock = 2 ** (8 + 2 * ((data.readUInt8(at + 5) >> 4) & 7));
    const [blockChecksum, contentSize, contentChecksum, dictionary] = [flags & 16, flags & 8, flags & 4, flags & 1];
    at += 7 + (contentSize ? 8 : 0) + (dictionary ? 4 : 0);
    for (let header = data.readUInt32LE(at); header !== 0; header = data.readUInt32LE(at)) {
      const length = header & 0x7fffffff;
      // The top bit marks a block that is stored as it is. No byte of any other yields more than 255.
      size += header === length ? Math.min(fullBlock, 255 * length) : length;
      at += 4 + length + (blockChecksum ? 4 : 0);
    }
    at += 4 + (contentChecksum ? 4 : 0);
  }
  return size;
}

const ZSTD_FULL_BLOCK = 128 * 1024;
const ZSTD_RUN = 1;
const ZSTD_COMPRESSED = 2;

/** Java's clients stream, and so declare no size. */
export function zstdSize(data: Buffer): number {
  let size = 0;
  for (let at = 0; at < data.length; ) {
    if (data.readUInt32LE(at) !== 0xfd2fb528) throw new RangeError('it is not a zstd frame');
    const flags = data.readUInt8(at + 4);
    const [singleSegment, checksum, dictionary] = [flags & 32, flags & 4, flags & 3];
    at += 5 + (singleSegment ? 0 : 1) + (dictionary === 3 ? 4 : dictionary);
    const width = flags >> 6 === 0 && !singleSegment ? 0 : 1 << (flags >> 6);
    const declared = width === 0 ? undefined : declaredSize(data, at, width);
    at += width;
    let blocks = 0;
    for (let last = false; !last; ) {
      const header = data.readUIntLE(at, 3);
      const [type, length] = [(header >> 1) & 3, header >> 3];
      last = (header & 1) === 1;
      blocks += type === ZSTD_COMPRESSED ? ZSTD_FULL_BLOCK : length;
      at += 3 + (type === ZSTD_RUN ? 1 : length);
    }
    size += declared ?? blocks;
    at += checksum ? 4 : 0;
  }
  return size;
}

function declaredSize(data: Buffer, at: number, width: number): number {
  if (width === 8) return Number(data.readBigUInt64LE(at));
  return data.readUIntLE(at, width) + (width === 2 ? 256 : 0);
}
