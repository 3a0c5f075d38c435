import { isFalse, newRule, type Rule } from './rule.ts';
import { Validators } from './validators.ts';

// What "declared" means. The codec and the compatibility check share it, so that they cannot disagree.

/** Declares everything below it. It is circular, and so never compiled. */
const SPELLED_OUT: Rule = newRule('#', new Validators(() => SPELLED_OUT));
SPELLED_OUT.additionalProperties = SPELLED_OUT;
SPELLED_OUT.items = SPELLED_OUT;

const expressions = new WeakMap<Rule, [RegExp, Rule][]>();

/** Whether an object under `rule` may only have declared properties. A schema such as `{}` lets anything through. */
export function closes(rule: Rule): boolean {
  return Boolean(rule.properties || rule.patternProperties || rule.asserts.type?.includes('object'));
}

export function allowsExtras(rule: Rule): boolean {
  const explicit = [rule.additionalProperties, rule.unevaluatedProperties];
  return explicit.some((extras) => extras && !isFalse(extras)) || spellsOut(rule);
}

export function namesOf({ properties, asserts }: Rule): string[] {
  const dependent = Object.entries(asserts.dependentRequired ?? {}).flat(2);
  return [...(properties?.keys() ?? []), ...(asserts.required ?? []), ...dependent];
}

export function matchingPatterns(rule: Rule, name: string): Rule[] {
  if (!rule.patternProperties) return [];
  let compiled = expressions.get(rule);
  if (!compiled) {
    compiled = [...rule.patternProperties].map(([pattern, linked]) => [new RegExp(pattern, 'u'), linked]);
    expressions.set(rule, compiled);
  }
  return compiled.filter(([expression]) => expression.test(name)).map(([, linked]) => linked);
}

/** The rules that `rule` sets for the value of the property `name`. */
export function propertyRules(rule: Rule, name: string): Rule[] {
  if (spellsOut(rule)) return [SPELLED_OUT];
  const declared = [rule.properties?.get(name) ?? [], matchingPatterns(rule, name)].flat();
  return declared.length > 0 ? declared : extraRules(rule);
}

export function extraRules(rule: Rule): Rule[] {
  if (spellsOut(rule)) return [SPELLED_OUT];
  return rule.additionalProperties ? [rule.additionalProperties] : [];
}

export function itemRules(rule: Rule, index: number): Rule[] {
  if (spellsOut(rule)) return [SPELLED_OUT];
  const item = rule.prefixItems?.[index] ?? rule.items;
  return item ? [item] : [];
}

/** An object or array listed under `enum` or `const` declares all of its content. */
function spellsOut(rule: Rule): boolean {
  return rule.asserts.enum?.some((value) => typeof value === 'object' && value !== null) ?? false;
}
