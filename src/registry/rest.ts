import { unescape as percentDecode } from 'node:querystring';
import { sleep, systemClock } from '../core/clock.ts';
import { MillraceError, messageOf } from '../core/errors.ts';

export interface RegistrySettings {
  readonly url: string;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

export interface Answer {
  readonly status: number;
  readonly body: Record<string, unknown>;
}

const MEDIA_TYPE = 'application/vnd.schemaregistry.v1+json';
const TIMEOUT = 10_000;
/** A rate limit, or a registry between two leaders. Every call that millrace makes may be repeated. */
const PASSING = [408, 429, 500, 502, 503, 504];
/** Milliseconds before each further attempt, unless the registry names a time. */
const PAUSES = [100, 300, 1_000, 3_000];
const LONGEST_PAUSE = 10_000;
/** Confluent's codes for something that it lacks start here. */
const FIRST_NOT_FOUND = 40_400;
const UNTRUSTED = /^(UNABLE_TO_|DEPTH_ZERO_|SELF_SIGNED_)/;

/** HTTP to a schema registry. Servers differ in their error codes, so callers get only the status. */
export class Rest {
  /** Without credentials, so it may be shown. */
  readonly url: string;
  readonly #headers: Record<string, string> = { accept: `${MEDIA_TYPE}, application/json`, 'content-type': MEDIA_TYPE };
  #isBaseRight = false;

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

  /** Throws unless the status is a success or `alsoFine`. */
  async call(method: string, path: string, content?: object, alsoFine?: number): Promise<Answer> {
    const { status, body } = await this.#patiently(method, path, content);
    if (status === 401 || status === 403) {
      throw new MillraceError('registry-denied', `The schema registry at ${this.url} denied ${method} ${path}.`, {
        next: "Check the username and password under the environment's registry, and that account's rights.",
      });
    }
    if (!body || (status === 404 && !(await this.#meansAbsent(body)))) {
      throw this.unavailable(`HTTP ${status}, and not a registry's answer`);
    }
    if (status < 300 || status === alsoFine) return { status, body };
    const reason = String(body.message ?? `HTTP ${status}`).slice(0, 500);
    throw new MillraceError(
      'registry-refused',
      `The schema registry at ${this.url} refused ${method} ${path}: ${reason}`,
    );
  }

  unavailable(reason: string, cause?: unknown): MillraceError {
    const next = UNTRUSTED.test(String((cause as { code?: unknown } | undefined)?.code))
      ? 'Name the file of the authority that signed its certificate in NODE_EXTRA_CA_CERTS.'
      : 'Check that it runs, and that the url includes its base path.';
    const problem = `The schema registry at ${this.url} is unavailable (${reason}).`;
    return new MillraceError('registry-unavailable', problem, { next, cause });
  }

  /**
   * A 404 from a proxy or for a wrong base path must not pass for a missing schema, which makes dead letters. But the
   * body that Confluent's registry sends for an unknown path is the one that Apicurio 2 sends for an unknown schema.
   */
  async #meansAbsent({ error_code: code }: Answer['body']): Promise<boolean> {
    if (code === undefined) return false;
    if (Number(code) >= FIRST_NOT_FOUND) return true;
    this.#isBaseRight ||= (await this.#patiently('GET', '/schemas/types')).status !== 404;
    return this.#isBaseRight;
  }

  async #patiently(method: string, path: string, content?: object) {
    for (let attempt = 0; ; attempt++) {
      const { status, text, retryAfter } = await this.#once(method, path, content);
      if (status < 500 && !PASSING.includes(status)) return { status, body: jsonObject(text) };
      const pause = PAUSES[attempt];
      if (pause === undefined || !PASSING.includes(status)) throw this.unavailable(`HTTP ${status}`);
      const delay = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1_000 : pause * (1 + Math.random() / 2);
      await sleep(systemClock, Math.min(delay, LONGEST_PAUSE));
    }
  }

  async #once(method: string, path: string, content: object | undefined) {
    const request = { method, headers: this.#headers, body: content && JSON.stringify(content) };
    try {
      const response = await fetch(this.url + path, { ...request, signal: AbortSignal.timeout(TIMEOUT) });
      const { status, headers } = response;
      return { status, text: await response.text(), retryAfter: headers.get('retry-after') ?? '' };
    } catch (thrown) {
      const cause = thrown instanceof Error && thrown.cause ? thrown.cause : thrown;
      // A host name with two addresses fails as an AggregateError, which has no message of its own.
      throw this.unavailable(messageOf(cause instanceof AggregateError ? cause.errors[0] : cause), cause);
    }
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
