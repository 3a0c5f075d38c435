import type { Bytes } from '../core/bytes.ts';
import { AvroCodec } from './avro/codec.ts';
import { JsonCodec } from './json/codec.ts';
import type { MajorVersion } from './schema.ts';

/** Writes the newest revision of one major version, and reads any revision into its shape. Both throw `Fault`. */
export interface Codec {
  readonly contentType: string;
  encode(value: unknown): Bytes;
  /** `revision` is the writer's, if it says. It may be newer than any that is known here. */
  decode(bytes: Buffer, revision: number | undefined): unknown;
  /** Reads JSON text, whatever the schema's own format. */
  decodeJson(bytes: Buffer): unknown;
}

const codecs = new WeakMap<MajorVersion, Codec>();

export function codecOf(version: MajorVersion): Codec {
  let codec = codecs.get(version);
  if (!codec) {
    const definitions = version.revisions.map(({ definition }) => definition);
    codec = version.revisions[0]?.format === 'avro' ? new AvroCodec(definitions) : new JsonCodec(definitions.at(-1));
    codecs.set(version, codec);
  }
  return codec;
}
