import { setTimeout as delay } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and returns that. `what` may be a function, to report the last state. */
export async function waitUntil<T>(
  what: string | (() => string),
  probe: () => T | Promise<T>,
  { timeout = 30_000, interval = 20 } = {},
): Promise<NonNullable<Exclude<T, false>>> {
  const deadline = Date.now() + timeout;
  for (;;) {
    const value = await probe();
    if (value) return value as NonNullable<Exclude<T, false>>;
    if (Date.now() > deadline) {
      throw new Error(`Waited ${timeout} ms in vain for ${typeof what === 'string' ? what : what()}`);
    }
    await delay(interval);
  }
}
