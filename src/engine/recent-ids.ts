import { randomInt } from 'node:crypto';

/** How far back, in offsets of one partition, an id is remembered. */
export const ID_WINDOW = 100_000;

// Digests live in memory only, so each process can seed them, and nobody can prepare ids that collide.
const [SEED_A, SEED_B, SEED_C] = [randomInt(2 ** 31), randomInt(2 ** 31), randomInt(2 ** 31)];
const digest = new Int32Array(3);

/**
 * The message ids of one partition's latest records: 96-bit digests in a ring of typed arrays, found through an
 * open-addressed index. An id takes 36 bytes, and the garbage collector sees none of them.
 */
export class RecentIds {
  readonly #window: number;
  readonly #reach: number;
  #capacity = 0;
  #oldest = 0;
  #size = 0;
  #digests = new Int32Array(0);
  #offsets = new Float64Array(0);
  #times = new Float64Array(0);
  /** One more than the ring place of each id's latest record; 0 is free. Never more than half full. */
  #index = new Int32Array(1);

  /** An id counts for `window` milliseconds of record time, and for `reach` offsets. */
  constructor(window: number, reach = ID_WINDOW) {
    this.#window = window;
    this.#reach = reach;
  }

  /** Remembers a record, and tells whether it repeats an earlier one. A repeat is remembered only if it `renews`. */
  add(scope: string, id: string, offset: number, time: number, now: number, renews = true): boolean {
    while (this.#size > 0 && offset - (this.#offsets[this.#oldest] as number) > this.#reach) this.#forgetOldest();
    // A sender whose clock runs ahead must not push everyone's ids out.
    if (this.#size === this.#capacity) this.#makeRoom(Math.min(time, now) - this.#window);
    takeDigest(scope, id);
    const slot = this.#slotOf(digest, 0);
    const earlier = (this.#index[slot] as number) - 1;
    const isRepeat = earlier >= 0 && time - (this.#times[earlier] as number) <= this.#window;
    if (isRepeat && !renews) return true;
    const place = (this.#oldest + this.#size++) & (this.#capacity - 1);
    this.#digests[place * 3] = digest[0] as number;
    this.#digests[place * 3 + 1] = digest[1] as number;
    this.#digests[place * 3 + 2] = digest[2] as number;
    this.#offsets[place] = offset;
    this.#times[place] = time;
    this.#index[slot] = place + 1;
    return isRepeat;
  }

  /** The latest record with this id, if it is remembered. */
  find(scope: string, id: string): { offset: number; time: number } | undefined {
    takeDigest(scope, id);
    const place = (this.#index[this.#slotOf(digest, 0)] as number) - 1;
    return place < 0 ? undefined : { offset: this.#offsets[place] as number, time: this.#times[place] as number };
  }

  /** The slot that holds the digest at `words[at]`, or else the free one where it belongs. */
  #slotOf(words: Int32Array, at: number): number {
    const mask = this.#index.length - 1;
    const digests = this.#digests;
    for (let slot = (words[at] as number) & mask; ; slot = (slot + 1) & mask) {
      const held = ((this.#index[slot] as number) - 1) * 3;
      if (held < 0) return slot;
      if (digests[held] === words[at] && digests[held + 1] === words[at + 1] && digests[held + 2] === words[at + 2]) {
        return slot;
      }
    }
  }

  #forgetOldest(): void {
    const place = this.#oldest;
    this.#oldest = (place + 1) & (this.#capacity - 1);
    this.#size--;
    const index = this.#index;
    let hole = this.#slotOf(this.#digests, place * 3);
    if (index[hole] !== place + 1) return;
    // Entries that were pushed past the hole move back into it, so that no search stops short of them.
    const mask = index.length - 1;
    for (let slot = (hole + 1) & mask; index[slot] !== 0; slot = (slot + 1) & mask) {
      const home = (this.#digests[((index[slot] as number) - 1) * 3] as number) & mask;
      if (((slot - home) & mask) < ((slot - hole) & mask)) continue;
      index[hole] = index[slot] as number;
      hole = slot;
    }
    index[hole] = 0;
  }

  #makeRoom(expired: number): void {
    while (this.#size > 0 && (this.#times[this.#oldest] as number) < expired) this.#forgetOldest();
    if (this.#size < this.#capacity) return;
    const capacity = Math.max(64, this.#capacity * 2);
    this.#digests = unroll(this.#digests, this.#oldest * 3, new Int32Array(capacity * 3));
    this.#offsets = unroll(this.#offsets, this.#oldest, new Float64Array(capacity));
    this.#times = unroll(this.#times, this.#oldest, new Float64Array(capacity));
    this.#index = new Int32Array(capacity * 2);
    this.#capacity = capacity;
    this.#oldest = 0;
    for (let place = 0; place < this.#size; place++) this.#index[this.#slotOf(this.#digests, place * 3)] = place + 1;
  }
}

function unroll<Ring extends Int32Array | Float64Array>(ring: Ring, oldest: number, into: Ring): Ring {
  into.set(ring.subarray(oldest));
  into.set(ring.subarray(0, oldest), ring.length - oldest);
  return into;
}

function takeDigest(scope: string, id: string): void {
  digest[0] = SEED_A;
  digest[1] = SEED_B;
  digest[2] = SEED_C;
  absorb(scope);
  absorb(id);
}

/** Three multiply-and-shift lanes that feed each other. Every step is reversible, so no state is lost on the way. */
function absorb(text: string): void {
  let a = (digest[0] as number) ^ text.length;
  let b = digest[1] as number;
  let c = digest[2] as number;
  // Two rounds past the end spread the last character over all three words.
  for (let at = 0; at < text.length + 2; at++) {
    a = Math.imul(a ^ (at < text.length ? text.charCodeAt(at) : 0), 0x9e3779b1);
    a ^= a >>> 15;
    b = Math.imul(b ^ a, 0x85ebca6b);
    b ^= b >>> 13;
    c = Math.imul(c ^ b, 0xc2b2ae35);
    c ^= c >>> 16;
    a = (a + c) | 0;
  }
  digest[0] = a;
  digest[1] = b;
  digest[2] = c;
}
