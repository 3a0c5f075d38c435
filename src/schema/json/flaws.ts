import { messageOf } from '../../core/errors.ts';
import { didYouMean } from '../../core/spelling.ts';
import type { Flaw } from '../finding.ts';
import { shorten } from '../invalid-payload.ts';
import { eachSchema, isObject } from '../keywords.ts';
import { MAX_REFERENCE_CHAIN, MAX_SUBSCHEMAS } from '../limits.ts';
import { parseRules } from './parse.ts';
import { alternatives, conjuncts, type Rule, reachable } from './rule.ts';
import { isKnownFormat } from './validators.ts';

const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const DRAFTS = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/;

type Test = (value: unknown) => boolean;
const isSchema: Test = (value) => isObject(value) || typeof value === 'boolean';
const isText: Test = (value) => typeof value === 'string';
const listOf =
  (test: Test, least = 0): Test =>
  (value) =>
    Array.isArray(value) && value.length >= least && value.every(test);
const mapOf =
  (test: Test): Test =>
  (value) =>
    isObject(value) && Object.values(value).every(test);
const either =
  (a: Test, b: Test): Test =>
  (value) =>
    a(value) || b(value);
const isType: Test = (value) => TYPES.includes(value as string);

/** What each keyword's value must be. */
const EXPECTED: readonly [keywords: string, what: string, test: Test][] = [
  ['type', `one of "${TYPES.join('", "')}", or a list of them`, either(isType, listOf(isType, 1))],
  ['enum', 'a list of at least one value', listOf(() => true, 1)],
  ['required', 'a list of property names, beside "properties"', listOf(isText)],
  ['minimum maximum exclusiveMinimum exclusiveMaximum', 'a number', Number.isFinite],
  ['multipleOf', 'a number above 0', (value) => Number.isFinite(value) && (value as number) > 0],
  [
    'minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties',
    'a whole number, 0 or more',
    (value) => Number.isInteger(value) && (value as number) >= 0,
  ],
  ['uniqueItems nullable', 'true or false', (value) => typeof value === 'boolean'],
  ['pattern format $ref', 'text', isText],
  ['not if then else contains propertyNames additionalItems unevaluatedItems', 'a schema', isSchema],
  ['additionalProperties unevaluatedProperties', 'a schema, true or false', isSchema],
  ['items', 'a schema, such as { "type": "string" }', either(isSchema, listOf(isSchema, 1))],
  ['allOf anyOf oneOf prefixItems', 'a list of at least one schema', listOf(isSchema, 1)],
  [
    'properties patternProperties dependentSchemas',
    'a map of schemas, such as { "id": { "type": "string" } }',
    mapOf(isSchema),
  ],
  ['dependentRequired', 'a map of lists of property names', mapOf(listOf(isText))],
  ['dependencies', 'a map of schemas or of lists of property names', mapOf(either(isSchema, listOf(isText)))],
  ['$schema', 'the address of draft-07 or 2020-12', (value) => DRAFTS.test(String(value))],
  ['$dynamicRef $recursiveRef', 'replaced by $ref: dynamic references are not supported', () => false],
  [
    'const default title description examples example deprecated readOnly writeOnly discriminator $comment $defs ' +
      'definitions $dynamicAnchor $vocabulary contentEncoding contentMediaType contentSchema',
    '',
    () => true,
  ],
];
const KEYWORDS = new Map(EXPECTED.flatMap(([names, ...rest]) => names.split(' ').map((name) => [name, rest] as const)));

/** What is wrong with a bundled JSON Schema. It compiles nothing, so it is quick. */
export function jsonFlaws(definition: unknown): Flaw[] {
  const flaws: Flaw[] = [];
  const invalid = (message: string) => flaws.push({ severity: 'error', code: 'schema-invalid', message });
  const ignored = (message: string) => flaws.push({ severity: 'warning', code: 'schema-ignored', message });
  let count = 0;
  eachSchema(definition, (schema, pointer) => {
    count++;
    for (const [keyword, value] of Object.entries(schema)) {
      const at = shorten(`${pointer}/${keyword}`);
      const [what, test] = KEYWORDS.get(keyword) ?? [];
      if (!test && !keyword.startsWith('x-')) {
        const advice =
          didYouMean(keyword, KEYWORDS.keys()) ?? 'Put a property under "properties", or start the key with "x-".';
        ignored(`${at} is no JSON Schema keyword, so it checks nothing. ${advice}`);
      } else if (test?.(value) === false)
        invalid(`${at} must be ${what}, not ${shorten(JSON.stringify(value) ?? '', 60)}.`);
      else if ((keyword === 'enum' || keyword === 'const') && [value].flat().some(losesDigits)) {
        invalid(`${at} has a number beyond ±2^53, where digits are lost. Send such a value as a string.`);
      } else if (keyword === 'format' && !isKnownFormat(value as string)) {
        ignored(`${at} names the unknown format ${JSON.stringify(value)}, so it checks nothing. Use a "pattern".`);
      } else if (keyword === 'pattern' || keyword === 'patternProperties') {
        const patterns = typeof value === 'string' ? [value] : Object.keys(value as object);
        for (const fault of patterns.flatMap(patternFault)) invalid(`${at} is not usable. ${fault}.`);
      }
    }
  });
  if (count > MAX_SUBSCHEMAS) invalid(`The schema has more than ${MAX_SUBSCHEMAS} subschemas. Split the message.`);
  if (flaws.some(({ severity }) => severity === 'error')) return flaws;
  const endless = endlessRule(parseRules(definition));
  if (endless) {
    const how = `leads back to itself, or through more than ${MAX_REFERENCE_CHAIN} other schemas`;
    invalid(`${shorten(endless.pointer)} ${how}, without entering a property or an item. Check its $ref.`);
  }
  return flaws;
}

function losesDigits(value: unknown): boolean {
  return typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER);
}

function patternFault(pattern: string): string[] {
  try {
    RegExp(pattern, 'u');
    return [];
  } catch (error) {
    const hint = /\\[^\w^$\\.*+?()[\]{}|/]/.test(pattern) ? ". Only a pattern's own signs may follow a backslash" : '';
    return [shorten(messageOf(error)) + hint];
  }
}

/** A rule that a validator would follow without end, while it stays at one value. */
function endlessRule(root: Rule): Rule | undefined {
  const heights = new Map<Rule, number>();
  const heightOf = (rule: Rule, depth: number): number => {
    const known = heights.get(rule);
    if (known !== undefined || depth > MAX_REFERENCE_CHAIN) return known ?? Infinity;
    heights.set(rule, Infinity);
    const next = [...conjuncts(rule), ...alternatives(rule), ...(rule.not ? [rule.not] : [])];
    const height = next.reduce((most, linked) => Math.max(most, 1 + heightOf(linked, depth + 1)), 0);
    heights.set(rule, height);
    return height;
  };
  return reachable([root]).find((rule) => heightOf(rule, 0) > MAX_REFERENCE_CHAIN);
}
