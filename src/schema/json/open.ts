import { accepts, conjuncts, isFalse, type Links, linksOf, mapLinks, newRule, type Rule, reachable } from './rule.ts';

/** Under these a laxer subschema could make the whole stricter, or would mean nothing. */
const TAKEN_LITERALLY: readonly (keyof Links)[] = ['not', 'if', 'contains', 'propertyNames'];

/**
 * The rule that a reader holds values to. It accepts all that `root` does, and also undeclared properties and the
 * lack of a required property that has a default.
 */
export function openRule(root: Rule): Rule {
  const opened = new Map<Rule, Rule>();
  for (const rule of rulesThatChange(root)) {
    opened.set(rule, { ...newRule(rule.pointer, rule.validators, rule.source), literal: rule });
  }
  for (const [rule, open] of opened) {
    const laxer = (linked: Rule, keyword: keyof Links): Rule =>
      TAKEN_LITERALLY.includes(keyword) ? linked : (opened.get(linked) ?? linked);
    Object.assign(open, mapLinks(rule, laxer));
    open.asserts = rule.asserts.required ? { ...rule.asserts, required: stillRequired(rule) } : rule.asserts;
    if (isFalse(rule.additionalProperties)) open.additionalProperties = newRule(rule.pointer, rule.validators);
    if (isFalse(rule.unevaluatedProperties)) open.unevaluatedProperties = newRule(rule.pointer, rule.validators);
    // Opened branches may overlap, and then "exactly one" would refuse valid data.
    if (rule.oneOf?.some((branch) => opened.has(branch))) {
      open.allOf = [...(open.allOf ?? []), { ...newRule(rule.pointer, rule.validators), anyOf: open.oneOf }];
      open.oneOf = undefined;
    }
  }
  return opened.get(root) ?? root;
}

/** What a reader fills in for a missing property. A default that its own schema refuses is not used. */
export function defaultOf(property: Rule | undefined): { value: unknown } | undefined {
  if (!property) return undefined;
  const holder = reachable([property], conjuncts).find((rule) => 'default' in rule.source);
  return holder && accepts(property, holder.source.default) ? { value: holder.source.default } : undefined;
}

function stillRequired({ asserts, properties }: Rule): string[] {
  return (asserts.required ?? []).filter((name) => !defaultOf(properties?.get(name)));
}

function rulesThatChange(root: Rule): Rule[] {
  const rules = reachable([root]);
  const parents = new Map<Rule, Rule[]>(rules.map((rule) => [rule, []]));
  for (const rule of rules) for (const linked of linksOf(rule)) parents.get(linked)?.push(rule);
  const changing = rules.filter(
    (rule) =>
      isFalse(rule.additionalProperties) ||
      isFalse(rule.unevaluatedProperties) ||
      stillRequired(rule).length < (rule.asserts.required?.length ?? 0),
  );
  return reachable(changing, (rule) => parents.get(rule) ?? []);
}
