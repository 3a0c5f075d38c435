/** Bytes on the wire. A string stands for its UTF-8 encoding, which spares text a copy on its way in and out. */
export type Bytes = string | Buffer;

/** One record header. A record keeps them in order, repeats included. */
export type Header = readonly [name: string, value: Bytes | null];

export function byteLength(bytes: Bytes | null): number {
  if (bytes === null) return 0;
  return typeof bytes === 'string' ? Buffer.byteLength(bytes) : bytes.length;
}

export function toBuffer(bytes: Bytes): Buffer {
  return typeof bytes === 'string' ? Buffer.from(bytes) : bytes;
}
