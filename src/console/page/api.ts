import { useEffect, useState } from 'preact/hooks';
import type { Routes } from '../routes.ts';
import { type Parameters, queryOf } from './address.ts';

type Answer<Route extends keyof Routes> = Awaited<ReturnType<Routes[Route]>>;
export type Session = Answer<'GET /api/session'>;

class Refusal extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** Not a cookie, which the browser would also hand to every other port of the same host. */
const TOKEN = 'millrace.token';
const changes = new EventTarget();

/** Has every view ask again at once. */
export function announceChange(): void {
  changes.dispatchEvent(new Event('change'));
}

export function keepToken(token: string | undefined): void {
  if (token === undefined) localStorage.removeItem(TOKEN);
  else localStorage.setItem(TOKEN, token);
  announceChange();
}

export function hasKeptToken(): boolean {
  return localStorage.getItem(TOKEN) !== null;
}

export async function call<Route extends keyof Routes>(
  route: Route,
  { query = '', body, signal }: { query?: string; body?: object; signal?: AbortSignal } = {},
): Promise<Answer<Route>> {
  const [method, path] = route.split(' ');
  const token = localStorage.getItem(TOKEN);
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  // Relative, so that a proxy may serve the console under a path of its own.
  const [isOk, answer] = await fetch(`.${path}${query}`, { method, headers, signal, body: JSON.stringify(body) })
    .then(async (response) => [response.ok, await response.json()])
    .catch(() => [false, { code: 'unreachable', message: 'The console does not answer. Is it still running?' }]);
  if (!isOk) throw new Refusal(answer.code, answer.message);
  return answer;
}

export interface Loaded<Data> {
  /** The last answer. It stays while the next is fetched, and when that fails. */
  readonly data: Data | undefined;
  readonly error: Refusal | undefined;
  /** The answer is to the parameters of a moment ago. */
  readonly isBehind: boolean;
}

/**
 * Asks now, after every change, and again and again while the tab is visible.
 *
 * @param pace milliseconds until the next time, given the last answer; undefined for never
 */
export function useAnswer<Route extends keyof Routes>(
  route: Route,
  parameters: Parameters = {},
  pace: (data: Answer<Route> | undefined) => number | undefined = () => 2000,
): Loaded<Answer<Route>> {
  const query = queryOf(parameters);
  const [state, setState] = useState<{ query?: string; data?: Answer<Route>; error?: Refusal }>({});
  useEffect(() => {
    let timer: number | undefined;
    let asking = new AbortController();
    const cancel = (): void => {
      clearTimeout(timer);
      asking.abort();
    };
    const later = (delay: number | undefined): void => {
      if (delay !== undefined) timer = window.setTimeout(() => (document.hidden ? later(500) : ask()), delay);
    };
    const ask = async (): Promise<void> => {
      cancel();
      asking = new AbortController();
      const { signal } = asking;
      const outcome: typeof state = await call(route, { query, signal }).then(
        (data) => ({ data }),
        (error: Refusal) => ({ error }),
      );
      if (signal.aborted) return;
      setState((last) => ({ query, data: last.query === query ? last.data : undefined, ...outcome }));
      later(pace(outcome.data));
    };
    void ask();
    changes.addEventListener('change', ask);
    return () => {
      cancel();
      changes.removeEventListener('change', ask);
    };
  }, [route, query]);
  const isBehind = state.query !== query;
  return { data: state.data, error: isBehind ? undefined : state.error, isBehind };
}
