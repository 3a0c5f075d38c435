import { unescape as percentDecode } from 'node:querystring';
import { MillraceError, messageOf } from '../core/errors.ts';

export interface RegistrySettings {
  readonly url: string;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

/** A schema as a registry holds it. */
export interface SchemaText {
  readonly schemaType: string;
  readonly schema: string;
}

const ONLY_IN_2020 = /"(prefixItems|dependent(Required|Schemas)|unevaluated(Items|Properties)|m(in|ax)Contains)":/;

/** A JSON Schema always names its draft, since Apicurio does not recognise one that does not. */
export function schemaText({ format, definition }: { format: string; definition: unknown }): SchemaText {
  const text = JSON.stringify(definition);
  if (format === 'avro') return { schemaType: 'AVRO', schema: text };
  const $schema = ONLY_IN_2020.test(text)
    ? 'https://json-schema.org/draft/2020-12/schema'
    : 'http://json-schema.org/draft-07/schema#';
  const keywords = typeof definition === 'object' ? definition : { allOf: [definition] };
  return { schemaType: 'JSON', schema: JSON.stringify({ $schema, ...keywords }) };
}

export function subjectOf(topic: string): string {
  return `${topic}-value`;
}

interface Answer {
  readonly status: number;
  readonly body: Record<string, unknown>;
}

const MEDIA_TYPE = 'application/vnd.schemaregistry.v1+json';
const TIMEOUT = 10_000;

/**
 * The calls of Confluent's REST interface that millrace needs. Servers differ in their error codes, so only the HTTP
 * status is relied on. Fails with `registry-unavailable`, `registry-denied` or `registry-refused`.
 */
export class Registry {
  /** Without credentials, so it may be shown. */
  readonly url: string;
  readonly #headers: Record<string, string> = { accept: `${MEDIA_TYPE}, application/json`, 'content-type': MEDIA_TYPE };

  constructor({ url, username, password }: RegistrySettings) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new MillraceError('registry-url', "The schema registry's url is not an http or https address.", {
        next: 'Write it like https://registry.example.com or http://127.0.0.1:8080/apis/ccompat/v6.',
      });
    }
    const parsed = new URL(url);
    this.url = parsed.origin + parsed.pathname.replace(/\/+$/, '');
    const inUrl = parsed.username ? percentDecode(`${parsed.username}:${parsed.password}`) : undefined;
    const credentials = username === undefined ? inUrl : `${username}:${password ?? ''}`;
    if (credentials) this.#headers.authorization = `Basic ${Buffer.from(credentials).toString('base64')}`;
  }

  async schemaById(id: number): Promise<SchemaText | undefined> {
    const { status, body } = await this.#call('GET', `/schemas/ids/${id}`, undefined, 404);
    if (status === 404) return undefined;
    return { schemaType: String(body.schemaType ?? 'AVRO'), schema: this.#field(body, 'schema', 'string') };
  }

  async has(subject: string): Promise<boolean> {
    return (
      (await this.#call('GET', `/subjects/${encodeURIComponent(subject)}/versions`, undefined, 404)).status !== 404
    );
  }

  /** The id under which `subject` has this schema, if it does. */
  async idOf(subject: string, { schemaType, schema }: SchemaText): Promise<number | undefined> {
    const { status, body } = await this.#call(
      'POST',
      `/subjects/${encodeURIComponent(subject)}`,
      { schemaType, schema },
      404,
    );
    return status === 404 ? undefined : this.#field(body, 'id', 'number');
  }

  async register(subject: string, { schemaType, schema }: SchemaText): Promise<number> {
    const { body } = await this.#call('POST', `/subjects/${encodeURIComponent(subject)}/versions`, {
      schemaType,
      schema,
    });
    return this.#field(body, 'id', 'number');
  }

  /** Whether the subject's level lets this schema follow its latest one. True for a new subject. */
  async wouldAccept(subject: string, { schemaType, schema }: SchemaText): Promise<boolean> {
    const path = `/compatibility/subjects/${encodeURIComponent(subject)}/versions/latest`;
    const { status, body } = await this.#call('POST', path, { schemaType, schema }, 404);
    return status === 404 || body.is_compatible === true;
  }

  /** The subject's own compatibility level, if it has one. */
  async levelOf(subject: string): Promise<string | undefined> {
    const { status, body } = await this.#call('GET', `/config/${encodeURIComponent(subject)}`, undefined, 404);
    const level = body.compatibilityLevel ?? body.compatibility;
    return status === 404 || typeof level !== 'string' ? undefined : level;
  }

  async setLevel(subject: string, level: string): Promise<void> {
    await this.#call('PUT', `/config/${encodeURIComponent(subject)}`, { compatibility: level });
  }

  async #call(method: string, path: string, content?: object, alsoFine?: number): Promise<Answer> {
    const request = { method, headers: this.#headers, body: content && JSON.stringify(content) };
    let status: number;
    let text: string;
    try {
      const response = await fetch(this.url + path, { ...request, signal: AbortSignal.timeout(TIMEOUT) });
      status = response.status;
      text = await response.text();
    } catch (cause) {
      throw this.#unavailable(messageOf(cause instanceof Error && cause.cause ? cause.cause : cause), cause);
    }
    if (status === 401 || status === 403) {
      throw new MillraceError('registry-denied', `The schema registry at ${this.url} denied ${method} ${path}.`, {
        next: "Check the username and password under the environment's registry, and that account's rights.",
      });
    }
    const body = jsonObject(text);
    // A 404 without the interface's error body comes from a proxy or a wrong base path, and says nothing of a schema.
    const isForeign = !body || (status === 404 && !('error_code' in body));
    if (status >= 500 || status === 408 || status === 429) throw this.#unavailable(`HTTP ${status}`);
    if (isForeign) throw this.#unavailable(`HTTP ${status}, and not a registry's answer`);
    if (status < 300 || status === alsoFine) return { status, body };
    const reason = String(body.message ?? `HTTP ${status}`).slice(0, 500);
    throw new MillraceError(
      'registry-refused',
      `The schema registry at ${this.url} refused ${method} ${path}: ${reason}`,
    );
  }

  #field<T>(body: Answer['body'], name: string, type: 'string' | 'number'): T {
    if (typeof body[name] !== type) throw this.#unavailable(`an answer without "${name}"`);
    return body[name] as T;
  }

  #unavailable(reason: string, cause?: unknown): MillraceError {
    return new MillraceError('registry-unavailable', `The schema registry at ${this.url} is unavailable (${reason}).`, {
      next: 'Check that it runs, and that the url includes its base path.',
      cause,
    });
  }
}

function jsonObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
