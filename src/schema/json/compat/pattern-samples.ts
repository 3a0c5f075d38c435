const TOKEN =
  /\\[pPu]\{[^}]*\}|\\u\w{4}|\\x\w{2}|\\c\w|\\.|\[(?:\\.|[^\]\\])*\]|\((?:\?(?:<?[=!]|:|<[^>]*>))?|(?:[*+?]|\{\d+,?\d*\})\??|./gsu;
const QUANTIFIER = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})/;
const ALPHABET = [...'aA0bxzZ19_-. @/:+'].concat(Array.from({ length: 0x500 }, (_, code) => String.fromCharCode(code)));
const LONGEST = 100_000;

/** Texts that probably match a regular expression, some of them `length` long. They are only candidates. */
export function* samplesOf(pattern: string, length: number): Iterable<string> {
  const tokens = pattern.match(TOKEN) ?? [];
  const matches = new Map(tokens.map((token) => [token, charactersFor(token)]));
  for (const extra of new Set([0, 1, length - 1, length, 8])) {
    for (let variant = 0; variant < 8; variant++) yield sample(tokens, matches, extra, variant);
  }
}

function charactersFor(token: string): string[] {
  if (/^([$^(|)*+?{]|\\[bBk1-9])/.test(token)) return [];
  if (!/^[[.\\]/.test(token)) return [token];
  const expression = new RegExp(token, 'u');
  return ALPHABET.filter((character) => expression.test(character));
}

/** Each repeat runs `extra` times more than it must, if it may. `variant` picks among characters and alternatives. */
function sample(tokens: readonly string[], matches: Map<string, string[]>, extra: number, variant: number): string {
  let position = 0;
  const pick = (choices: readonly string[] = []): string => choices[variant % choices.length] ?? '';
  const group = (): string => {
    const alternatives = [''];
    for (let token = tokens[position++]; token !== undefined && token !== ')'; token = tokens[position++]) {
      if (token === '|') {
        alternatives.push('');
        continue;
      }
      const text = token.startsWith('(') ? group() : pick(matches.get(token));
      const isLookaround = /^\(\?<?[=!]/.test(token);
      const count = Math.min(repeats(), LONGEST / (text.length || 1));
      alternatives.push(alternatives.pop() + (isLookaround ? '' : text.repeat(count)));
    }
    return pick(alternatives);
  };
  const repeats = (): number => {
    const [found, sign, from, comma, to] = QUANTIFIER.exec(tokens[position] ?? '') ?? [];
    if (!found) return 1;
    position++;
    if (sign) return sign === '?' ? Math.min(extra, 1) : extra + (sign === '+' ? 1 : 0);
    return Math.min(Number(from) + extra, comma ? Number(to || Infinity) : Number(from));
  };
  return group();
}
