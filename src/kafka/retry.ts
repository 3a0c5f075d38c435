import { sleep, systemClock } from '../core/clock.ts';
import { asKafkaError, closedError, type KafkaError } from './error-codes.ts';

/** How long a call rides out leader changes and outages, in milliseconds. */
export const PATIENCE = 30_000;
/** How long a topic that was just created may stay unknown to a broker before it counts as missing. */
const NEW_TOPIC_GRACE = 2_000;

/** The pauses between the attempts at one thing, and when to give up. */
export class Backoff {
  readonly #patience: number;
  readonly #started = performance.now();
  #missingSince: number | undefined;
  #quickAttempts = 0;
  #slowAttempts = 0;

  constructor(patience: number = PATIENCE) {
    this.#patience = patience;
  }

  /** Milliseconds to wait before the next attempt, or undefined if there should be none. */
  after({ again }: Pick<KafkaError, 'again'>): number | undefined {
    const now = performance.now();
    if (again === 'never' || now - this.#started >= this.#patience) return undefined;
    if (again === 'soon') return Math.min(100, Math.floor(1.25 ** this.#quickAttempts++));
    this.#missingSince = again === 'briefly' ? (this.#missingSince ?? now) : undefined;
    if (now - (this.#missingSince ?? now) >= NEW_TOPIC_GRACE) return undefined;
    return Math.min(500, 10 * 2 ** this.#slowAttempts++) * (0.75 + Math.random() / 4);
  }
}

/** Repeats `attempt` while it throws errors that may pass, and then throws the last of them. */
export async function retry<T>(attempt: () => Promise<T>, signal: AbortSignal, patience?: number): Promise<T> {
  const backoff = new Backoff(patience);
  while (!signal.aborted) {
    try {
      return await attempt();
    } catch (thrown) {
      const error = asKafkaError(thrown);
      const delay = backoff.after(error);
      if (delay === undefined) throw error;
      await sleep(systemClock, delay, signal);
    }
  }
  throw closedError();
}
