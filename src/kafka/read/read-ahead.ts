import { RESPONSE_BYTES } from './fetch-request.ts';

/** Something that keeps fetched bytes, and can do without them. */
export interface Holder {
  /** Forgets them. They are fetched again when they are needed. */
  evict(): void;
}

/** For one reader. */
const BUDGET = 32 * 1024 * 1024;
/** Milliseconds after which a holder's bytes may be dropped for the sake of another's reading ahead. */
const UNUSED_AFTER = 5_000;
const LEAST_SHARE = 64 * 1024;
/** Room for one batch of the size that brokers allow by default. */
export const FULL_SHARE = 1024 * 1024 + 12;

/** Bounds the bytes that are fetched and not yet delivered. Whoever has waited longest loses its bytes first. */
export class ReadAhead {
  readonly #held = new Map<Holder, { readonly bytes: number; readonly usedAt: number }>();
  #total = 0;

  /**
   * Whether to fetch for a partition that does not need it yet. Hundreds that take turns would otherwise push each
   * other's bytes out just before their use. The rest is for a response that is under way.
   */
  get hasRoom(): boolean {
    if (this.#total < BUDGET - RESPONSE_BYTES) return true;
    const [oldest] = this.#held.values();
    return performance.now() - (oldest?.usedAt ?? 0) > UNUSED_AFTER;
  }

  /** Notes what a holder keeps now, and that it is in use. */
  hold(holder: Holder, bytes: number): void {
    this.#total += bytes - (this.#held.get(holder)?.bytes ?? 0);
    this.#held.delete(holder);
    if (bytes === 0) return;
    this.#held.set(holder, { bytes, usedAt: performance.now() });
    for (const other of this.#held.keys()) {
      if (this.#total <= BUDGET || other === holder) break;
      other.evict();
    }
  }

  /** What each of this many may fetch, so that all can keep two fetches. */
  share(askers: number): number {
    const even = Math.floor(BUDGET / 2 / (this.#held.size + askers));
    return Math.max(LEAST_SHARE, Math.min(FULL_SHARE, even));
  }
}
