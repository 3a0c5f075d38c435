import { MillraceError } from '../../core/errors.ts';
import { didYouMean, listOf } from '../../core/spelling.ts';
import { formatCount, parseDuration, parseSize } from '../../core/units.ts';
import { isPem, VARIABLE } from '../connection.ts';
import { SEGMENT, segmentFault } from '../names.ts';
import { quoted } from './report.ts';
import { type Shape, scalar } from './shapes.ts';
import type { Node } from './tree.ts';

const TEXT = { type: ['string', 'number'] };

export function refuse(problem: string, next: string, code = 'invalid-value'): never {
  throw new MillraceError(code, problem, { next });
}

/** Text as typed, even where YAML would see a number. `check` may refuse or tidy it. */
export function textThat<Value>(check: (text: string) => Value, json: object = {}): Shape<Value> {
  return scalar('text', { ...TEXT, ...json }, (node, { rewrites }) => {
    if (!rewrites.has(node)) rewrites.set(node, node.text);
    return check(node.text);
  });
}

export const text = textThat((value) => value);

export const segment = textThat(
  (value) => {
    const fault = segmentFault(value);
    return fault ? refuse(`${quoted(value)} is not a valid name.`, fault, 'invalid-name') : value;
  },
  { pattern: SEGMENT.source },
);

export function textLike(pattern: RegExp, advice: string): Shape<string> {
  const check = (value: string) => (pattern.test(value) ? value : refuse(`${quoted(value)} is not allowed.`, advice));
  return textThat(check, { pattern: pattern.source });
}

/** A connection setting, which may hold `${VAR}`. */
export function setting(check: (text: string) => void = () => {}): Shape<string> {
  return textThat((value) => {
    if (/\$[{A-Z]/.test(value.replace(VARIABLE, ''))) {
      refuse('This is not how a variable is written.', 'Write ${NAME}, with braces and no default.');
    }
    check(value);
    return value;
  });
}

/** Unless it is only a variable, it is kept out of the self-contained document, and so out of generated code. */
export function secret(isSecret: (text: string) => boolean = () => true): Shape<string> {
  return scalar('text', TEXT, (node, { rewrites }) => {
    rewrites.set(node, isSecret(node.text) && node.text.replace(VARIABLE, '') !== '' ? undefined : node.text);
    return node.text;
  });
}

export const privateKey = secret(isPem);

export function oneOf<const Word extends string>(...words: Word[]): Shape<Word> {
  return scalar(listOf(words, 'or'), { enum: words }, ({ text: typed }) => {
    const word = words.find((known) => known.toLowerCase() === typed.trim().toLowerCase());
    return (
      word ?? refuse(`${quoted(typed)} is not allowed.`, didYouMean(typed, words) ?? `Write ${listOf(words, 'or')}.`)
    );
  });
}

export const flag = scalar('true or false', { type: 'boolean' }, ({ text: typed }) => {
  if (/^(true|yes|on)$/i.test(typed)) return true;
  return /^(false|no|off)$/i.test(typed) ? false : refuse(`${quoted(typed)} is not allowed.`, 'Write true or false.');
});

interface Range {
  readonly min: number;
  readonly max?: number;
  /** The minimum itself is not allowed. */
  readonly above?: boolean;
}

function numeric(type: 'integer' | 'number', { min, max = Number.MAX_SAFE_INTEGER, above }: Range): Shape<number> {
  const bounded = max < Number.MAX_SAFE_INTEGER;
  const lower = above ? `above ${min}` : `${bounded ? 'from' : 'of at least'} ${min}`;
  const expected = `a ${type === 'integer' ? 'whole ' : ''}number ${lower}${bounded ? ` to ${formatCount(max)}` : ''}`;
  const json = { type, [above ? 'exclusiveMinimum' : 'minimum']: min, maximum: max };
  return scalar(expected, json, (node) => {
    const digits = node.text.trim().replaceAll('_', '');
    const value = /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(digits) ? Number(digits) : Number.NaN;
    // `1.000` is a thousand to half the world, so a whole number is not read out of it.
    const fits = type === 'number' || (Number.isInteger(value) && !/\.\d{3}$/.test(digits));
    if (fits && value <= max && (above ? value > min : value >= min)) return value;
    const separators = /\d[,.\s']\d{3}/.test(digits) ? ', with no thousands separators' : '';
    return refuse(`${quoted(node.text)} is not allowed.`, `Write ${expected}${separators}.`);
  });
}

export const integer = (range: Range): Shape<number> => numeric('integer', range);
export const number = (range: Range): Shape<number> => numeric('number', range);

function measure(what: string, parse: (text: string) => number, examples: string[], allowZero: boolean): Shape<number> {
  const json = { type: ['string', 'integer'], pattern: '^\\s*\\d', examples };
  return scalar(`a ${what} such as ${examples[0]}`, json, (node) => {
    const value = parse(node.text);
    return value > 0 || allowZero ? value : refuse('It cannot be zero.', `Write a ${what} such as ${examples[0]}.`);
  });
}

export const duration = measure('duration', parseDuration, ['30s', '250ms', '8h', '7d'], true);
export const positiveDuration = measure('duration', parseDuration, ['8h', '7d'], false);
export const size = measure('size', parseSize, ['2KB', '512B', '50GB'], false);

/** Left as it stands, for a later step to read. */
export function unread(json: object): Shape<Node> {
  return { json: { ...json }, read: (node) => node };
}
