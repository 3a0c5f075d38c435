/** Something to give to one member of a group. */
export interface Placement {
  /** Placements of one family tend to be equally busy, so each family is spread too. */
  readonly family: number;
  /** Who may have it; at least one. */
  readonly candidates: readonly string[];
  /** The candidate who has it now. */
  readonly owner: string | undefined;
}

/** One member's placements. */
class Hand<T extends Placement> {
  readonly member: string;
  readonly items = new Set<T>();
  readonly #families = new Map<number, number>();

  constructor(member: string) {
    this.member = member;
  }

  get load(): number {
    return this.items.size;
  }

  kinOf({ family }: T): number {
    return this.#families.get(family) ?? 0;
  }

  take(item: T): void {
    this.items.add(item);
    this.#families.set(item.family, this.kinOf(item) + 1);
  }

  give(item: T, to: Hand<T>): void {
    this.items.delete(item);
    this.#families.set(item.family, this.kinOf(item) - 1);
    to.take(item);
  }
}

/** A member for each item, so that no chain of moves could make the loads more even. */
export function balance<T extends Placement>(items: readonly T[]): [T, string][] {
  const members = new Set(items.flatMap(({ candidates }) => candidates));
  const hands = [...members].map((member) => new Hand<T>(member));
  for (const item of items) hands.find(({ member }) => member === item.owner)?.take(item);
  for (const item of items.filter(({ owner }) => owner === undefined)) {
    const able = hands.filter(({ member }) => item.candidates.includes(member));
    able.sort((a, b) => a.load - b.load || a.kinOf(item) - b.kinOf(item))[0]?.take(item);
  }
  // Ownerless items move for free. Trying them alone first also means that the round which hands over what the
  // last one took away finds its balance without taking away more.
  for (const movable of [(item: T) => item.owner === undefined, () => true]) {
    while (hands.toSorted((a, b) => b.load - a.load).some((hand) => shed(hand, hands, movable)));
  }
  return hands.flatMap(({ member, items }) => [...items].map((item): [T, string] => [item, member]));
}

/** Passes one item along the shortest chain of members from `source` to one that has at least two fewer. */
function shed<T extends Placement>(source: Hand<T>, hands: readonly Hand<T>[], movable: (item: T) => boolean): boolean {
  const lightestFirst = hands.toSorted((a, b) => a.load - b.load);
  if (lightestFirst.every(({ load }) => load > source.load - 2)) return false;
  const chains = new Map<Hand<T>, (() => void)[]>([[source, []]]);
  // A map's iterator also visits what is added meanwhile, which makes this a breadth-first search.
  for (const [from, chain] of chains) {
    for (const to of lightestFirst) {
      const item = chains.has(to) ? undefined : bestToMove(from, to, movable);
      if (!item) continue;
      const moves = [...chain, () => from.give(item, to)];
      chains.set(to, moves);
      if (to.load > source.load - 2) continue;
      for (const move of moves) move();
      return true;
    }
  }
  return false;
}

function bestToMove<T extends Placement>(from: Hand<T>, to: Hand<T>, movable: (item: T) => boolean): T | undefined {
  const cost = (item: T): number => (item.owner === from.member ? 2 ** 32 : 0) + to.kinOf(item) - from.kinOf(item);
  let best: T | undefined;
  for (const item of from.items) {
    if (movable(item) && item.candidates.includes(to.member) && (!best || cost(item) < cost(best))) best = item;
  }
  return best;
}
