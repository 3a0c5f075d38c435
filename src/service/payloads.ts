import type { Message } from '../catalog/model.ts';
import type { Bytes } from '../core/bytes.ts';
import { MillraceError } from '../core/errors.ts';
import type { RegistrySettings } from '../registry/registry.ts';
import { type Codec, codecOf } from '../schema/codec.ts';
import { contentTypeIn, JSON_TYPE } from '../schema/content-type.ts';
import { Fault, InvalidPayload, shorten } from '../schema/invalid-payload.ts';
import { MAX_PAYLOAD_BYTES, TOO_LARGE } from '../schema/limits.ts';
import type { MajorVersion } from '../schema/schema.ts';

/** The formats of a catalog's payloads, each made when it is first needed. */
export class Payloads {
  readonly #formats = new Map<Message, PayloadFormat[]>();

  constructor(_registry: RegistrySettings | undefined) {}

  of(message: Message, major: number): PayloadFormat {
    return this.#formats.get(message)?.[major] ?? this.#create(message, major);
  }

  #create(message: Message, major: number): PayloadFormat {
    const version = message.payload.versions.find((one) => one.major === major);
    if (!version) throw new MillraceError('unknown-version', `${message.name} has no version ${major}.`);
    const formats = this.#formats.get(message) ?? [];
    this.#formats.set(message, formats);
    formats[major] = new PayloadFormat(message, version);
    return formats[major];
  }
}

/** How one major version of one message goes on the wire. It throws `InvalidPayload` or `Unavailable`. */
export class PayloadFormat {
  /** The `version` header of what it writes. */
  readonly version: string;
  readonly contentType: string;
  readonly #subject: string;
  readonly #codec: Codec;

  constructor(message: Message, version: MajorVersion) {
    this.#codec = codecOf(version);
    this.#subject = message.name;
    this.version = `${version.major}.${version.revisions.length - 1}`;
    this.contentType = this.#codec.contentType;
  }

  /** Must be awaited before `encode`. Undefined unless a schema registry has to be asked. */
  ready(_topic: string): Promise<void> | undefined {
    return undefined;
  }

  encode(value: unknown): Bytes {
    try {
      return this.#codec.encode(value);
    } catch (thrown) {
      throw this.#explained(thrown);
    }
  }

  /** A promise only where a schema registry has to be asked. */
  decode(bytes: Buffer | null, contentType: string | undefined, revision: number | undefined): unknown {
    try {
      if (bytes === null) throw new Fault('is missing: the record is a tombstone');
      if (bytes.length > MAX_PAYLOAD_BYTES) throw new Fault(TOO_LARGE);
      if (contentType === this.contentType || contentType === undefined) return this.#codec.decode(bytes, revision);
      const stated = contentTypeIn(contentType);
      if (stated === this.contentType) return this.#codec.decode(bytes, revision);
      if (stated === JSON_TYPE) return this.#codec.decodeJson(bytes);
      throw new Fault(`has the content-type ${JSON.stringify(shorten(contentType, 60))}, not ${this.contentType}`);
    } catch (thrown) {
      throw this.#explained(thrown);
    }
  }

  #explained(thrown: unknown): unknown {
    return thrown instanceof Fault ? new InvalidPayload(this.#subject, thrown) : thrown;
  }
}
