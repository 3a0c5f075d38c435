import { canonical, LIST_LINKS, linksOf, MAP_LINKS, type Rule, SINGLE_LINKS } from '../rule.ts';

/** Whether two rules say the same in the same way, whatever their descriptions. Rules may be circular. */
export class Sameness {
  readonly #outlines = new Map<Rule, string>();
  readonly #known = new Map<string, boolean>();

  check(first: Rule, second: Rule): boolean {
    if (first === second) return true;
    if (this.#outline(first) !== this.#outline(second)) return false;
    const start = `${first.id} ${second.id}`;
    const pairs = new Map([[start, [first, second] as const]]);
    for (const [key, [a, b]] of pairs) {
      const known = this.#known.get(key);
      if (known) continue;
      if (known === false || this.#outline(a) !== this.#outline(b)) {
        this.#known.set(start, false);
        return false;
      }
      const others = linksOf(b);
      for (const [i, linked] of linksOf(a).entries()) {
        const other = others[i] as Rule;
        pairs.set(`${linked.id} ${other.id}`, [linked, other]);
      }
    }
    for (const key of pairs.keys()) this.#known.set(key, true);
    return true;
  }

  /** Everything about a rule but what its links lead to. */
  #outline(rule: Rule): string {
    let outline = this.#outlines.get(rule);
    if (outline === undefined) {
      outline = canonical([
        rule.asserts,
        SINGLE_LINKS.filter((keyword) => rule[keyword]),
        LIST_LINKS.map((keyword) => rule[keyword]?.length),
        MAP_LINKS.map((keyword) => [...(rule[keyword]?.keys() ?? [])]),
      ]);
      this.#outlines.set(rule, outline);
    }
    return outline;
  }
}
