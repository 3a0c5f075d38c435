import { performance } from 'node:perf_hooks';
import { RESPONSE_BYTES } from './fetch-request.ts';

/** What a feed has fetched and its sink has not worked off. */
export interface Backlog {
  readonly waitingBytes: number;
  /** On the clock of `performance.now()`. */
  readonly fetchedAt: number;
}

/** Milliseconds. Bytes that wait for longer are held up by something other than the processor. No fetch waits longer either. */
const LONGEST_WAIT = 1000;
/** Milliseconds between two looks at the event loop, and the idle time in them which shows that it could do more. */
export const LOOK_EVERY = 10;
const LEAST_IDLE = 1;

/**
 * Tells when more backlog would be of no use: the event loop is never idle, and a whole response still waits for it.
 * With hundreds of partitions behind, most of what was fetched then would find no memory, and be fetched again.
 */
export class Saturation {
  #lookedAt = Number.NEGATIVE_INFINITY;
  #idle = 0;
  #wasBusy = false;
  #since: number | undefined;

  /** Whether those of the feeds that are behind should wait. A no lets one fetch go, and the next wait begins anew. */
  holdsBack(feeds: Iterable<Backlog>): boolean {
    const now = performance.now();
    this.#since ??= now;
    if (this.#isBusy(now) && now - this.#since < LONGEST_WAIT && recentBytes(feeds, now) >= RESPONSE_BYTES) return true;
    this.#since = undefined;
    return false;
  }

  #isBusy(now: number): boolean {
    if (now - this.#lookedAt < LOOK_EVERY) return this.#wasBusy;
    const { idle } = performance.eventLoopUtilization();
    this.#wasBusy = idle - this.#idle < LEAST_IDLE;
    [this.#lookedAt, this.#idle] = [now, idle];
    return this.#wasBusy;
  }
}

function recentBytes(feeds: Iterable<Backlog>, now: number): number {
  let bytes = 0;
  for (const feed of feeds) if (now - feed.fetchedAt < LONGEST_WAIT) bytes += feed.waitingBytes;
  return bytes;
}
