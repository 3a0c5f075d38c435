/** The ASCII words of any text. Nothing else reaches an identifier. */
function wordsOf(text: string): string[] {
  return text.match(/[A-Za-z0-9]+/g) ?? [];
}

export function pascalCase(text: string): string {
  const name = wordsOf(text)
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join('');
  return /^[A-Z]/.test(name) ? name : `N${name}`;
}

export function constantCase(text: string): string {
  const name = wordsOf(text).join('_').toUpperCase();
  return /^[A-Z]/.test(name) ? name : `N_${name}`;
}

/** Hands out each identifier once: `a-b.c` and `a.b-c` would otherwise get the same. */
export class Identifiers {
  readonly #taken: Set<string>;

  constructor(reserved: Iterable<string> = []) {
    this.#taken = new Set(reserved);
  }

  claim(wanted: string): string {
    let name = wanted;
    for (let n = 2; this.#taken.has(name); n++) name = `${wanted}_${n}`;
    this.#taken.add(name);
    return name;
  }
}

/** Text for a comment, with nothing left that could end a line or turn its direction. */
export function oneLine(text: string): string {
  return text.replace(/[\s\p{Cc}\p{Cf}]+/gu, ' ').trim();
}
