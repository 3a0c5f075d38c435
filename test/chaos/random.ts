/** A number from 0 up to 1 that depends on nothing but its arguments. */
export function chance(seed: number, index: number, purpose = 0): number {
  let hash = seed;
  for (const word of [index, purpose]) {
    hash = Math.imul(hash ^ word, 0x9e3779b1);
    hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  return (hash >>> 0) / 2 ** 32;
}

/** A sequence of choices that a seed and a purpose fix. */
export class Dice {
  readonly #next: () => number;

  constructor(seed: number, purpose: number) {
    let rolls = 0;
    this.#next = () => chance(~seed, rolls++, purpose);
  }

  /** Both ends included. */
  between(low: number, high: number): number {
    return low + Math.floor(this.#next() * (high - low + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)] as T;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const ranked = items.map((item) => ({ item, rank: this.#next() }));
    return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
  }
}
