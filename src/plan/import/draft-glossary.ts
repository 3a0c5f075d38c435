import { freshSegment } from './names.ts';

/** The terms that the imported names use. */
export class DraftGlossary {
  readonly #entities = new Set<string>();
  readonly #actions = new Map<string, string>();

  addEntity(entity: string): void {
    this.#entities.add(entity);
  }

  /** Pairs a verb with the likeliest of its entity's events, and gives that. A verb keeps its first outcome. */
  addVerb(verb: string, events: readonly string[]): string {
    const known = this.#actions.get(verb);
    if (known) return known;
    const used = new Set([...this.#actions.values(), verb]);
    const [likeliest] = events.filter((one) => !used.has(one)).sort((a, b) => shared(b, verb) - shared(a, verb));
    const participle = likeliest ?? freshSegment(verb.replace(/e?$/, 'ed'), used);
    this.#actions.set(verb, participle);
    return participle;
  }

  /** Call it after the last verb. No topic tells this one's verb, so it is a guess. */
  addParticiple(participle: string): void {
    if ([...this.#actions.values()].includes(participle)) return;
    const guess = participle
      .replace(/ied$/, 'y')
      .replace(/([bgmnpt])\1ed$/, '$1')
      .replace(/([aeiou][^aeiouwxy]|[cgv])ed$/, '$1e')
      .replace(/(?<=..)ed$/, '');
    const taken = new Set([...this.#actions.keys(), 'retry', 'dlq', 'status']);
    this.#actions.set(freshSegment(guess, taken), participle);
  }

  toDocument(): object {
    return { entities: [...this.#entities].sort(), actions: Object.fromEntries([...this.#actions].sort()) };
  }
}

/** The length of the start that two words share. */
function shared(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
