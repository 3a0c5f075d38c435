import { Fault, within } from '../invalid-payload.ts';
import { MAX_PAYLOAD_DEPTH, TOO_DEEP } from '../limits.ts';
import {
  allowsExtras,
  closes,
  extraRules,
  itemRules,
  matchingPatterns,
  namesOf,
  propertyRules,
} from './declarations.ts';
import { defaultOf } from './open.ts';
import { accepts, alternatives, conjuncts, type Rule, reachable } from './rule.ts';

/** Data chooses the combinations of branches, so their number needs a bound. */
const MOST_SHAPES = 10_000;

/** The shapes of one schema as one side sees it. */
export class Shapes {
  readonly #known = new Map<string, Shape>();
  /** Whether a value takes a branch. A reader asks the opened branch. */
  readonly takes: (branch: Rule, value: unknown) => boolean;

  constructor(openRoot?: Rule) {
    const opened = new Map(reachable(openRoot ? [openRoot] : []).map((rule) => [rule.literal, rule]));
    this.takes = (branch, value) => accepts(opened.get(branch) ?? branch, value);
  }

  of(rules: readonly Rule[], isDecided = false): Shape {
    const key = `${isDecided}${rules.map((rule) => rule.id)}`;
    let shape = this.#known.get(key);
    if (!shape) {
      shape = new Shape(this, reachable(rules, conjuncts), isDecided);
      if (this.#known.size < MOST_SHAPES) this.#known.set(key, shape);
    }
    return shape;
  }
}

/** The rules that meet at one place in a payload, and which properties they declare between them. */
export class Shape {
  readonly #shapes: Shapes;
  readonly #rules: readonly Rule[];
  readonly #hasBranches: boolean;
  readonly #isClosed: boolean;
  readonly #hasPatterns: boolean;
  readonly #isInteger: boolean;
  readonly #tupleLength: number;
  /** By declared name; null until a value has had it. */
  readonly #named = new Map<string, Shape | null>();
  readonly #items: (Shape | undefined)[] = [];
  #extras: Shape | undefined;
  #defaults: [name: string, value: unknown][] | undefined;

  constructor(shapes: Shapes, rules: readonly Rule[], isDecided: boolean) {
    this.#shapes = shapes;
    this.#rules = rules;
    this.#hasBranches = !isDecided && rules.some((rule) => alternatives(rule).length > 0);
    this.#isClosed = rules.some(closes) && !rules.some(allowsExtras);
    this.#hasPatterns = rules.some((rule) => rule.patternProperties);
    this.#isInteger = rules.some(({ asserts: { type } }) => type?.includes('integer') && !type.includes('number'));
    this.#tupleLength = rules.reduce((most, rule) => Math.max(most, rule.prefixItems?.length ?? 0), 0);
    for (const name of rules.flatMap(namesOf)) this.#named.set(name, null);
  }

  /**
   * Walks a value that the schema accepts. A writer's value is only looked at, and refused for an undeclared property.
   * A reader's loses those and gains the defaults.
   */
  conform(value: unknown, isReading: boolean, depth = 1): void {
    if (typeof value === 'number') {
      if (Math.abs(value) > Number.MAX_SAFE_INTEGER) this.#decide(value).#checkLarge(value);
      return;
    }
    if (typeof value !== 'object' || value === null) return;
    if (depth > MAX_PAYLOAD_DEPTH) throw new Fault(TOO_DEEP);
    const shape = this.#decide(value);
    if (Array.isArray(value)) shape.#conformItems(value, isReading, depth);
    else shape.#conformProperties(value as Record<string, unknown>, isReading, depth);
  }

  #conformItems(items: readonly unknown[], isReading: boolean, depth: number): void {
    let index = 0;
    try {
      for (; index < items.length; index++) {
        const item = items[index];
        if (typeof item !== 'string')
          this.#item(Math.min(index, this.#tupleLength)).conform(item, isReading, depth + 1);
      }
    } catch (thrown) {
      throw within(index, thrown);
    }
  }

  #conformProperties(object: Record<string, unknown>, isReading: boolean, depth: number): void {
    let name = '';
    try {
      for (name in object) {
        const shape = this.#named.get(name) ?? this.#property(name);
        if (shape) shape.conform(object[name], isReading, depth + 1);
        else if (isReading) delete object[name];
        else throw new Fault(UNDECLARED, this.#rules.find(closes)?.pointer);
      }
    } catch (thrown) {
      throw within(name, thrown);
    }
    if (!isReading) return;
    this.#defaults ??= this.#findDefaults();
    for (const [name, value] of this.#defaults) {
      if (!Object.hasOwn(object, name)) object[name] = typeof value === 'object' ? structuredClone(value) : value;
    }
  }

  #checkLarge(value: number): void {
    if (!Number.isFinite(value)) throw new Fault('is too large for a number');
    if (this.#isInteger) throw new Fault('is beyond ±2^53, where an integer loses digits; send it as a string');
  }

  /** This shape together with the branches that `value` takes. */
  #decide(value: unknown): Shape {
    if (!this.#hasBranches) return this;
    const taken = (rule: Rule): Rule[] => {
      const branches = [...(rule.anyOf ?? []), ...(rule.oneOf ?? [])].filter((one) => this.#shapes.takes(one, value));
      if (rule.if) branches.push(...(accepts(rule.if, value) ? [rule.if, rule.then ?? []] : [rule.else ?? []]).flat());
      for (const [name, dependent] of rule.dependentSchemas ?? []) {
        if (Object.hasOwn(value as object, name)) branches.push(dependent);
      }
      return [...conjuncts(rule), ...branches];
    };
    return this.#shapes.of(reachable(this.#rules, taken), true);
  }

  #item(index: number): Shape {
    this.#items[index] ??= this.#shapes.of(this.#rules.flatMap((rule) => itemRules(rule, index)));
    return this.#items[index];
  }

  /** Undefined for a property that nothing declares. */
  #property(name: string): Shape | undefined {
    const isNamed = this.#named.has(name);
    if (isNamed || (this.#hasPatterns && this.#rules.some((rule) => matchingPatterns(rule, name).length > 0))) {
      const shape = this.#shapes.of(this.#rules.flatMap((rule) => propertyRules(rule, name)));
      if (isNamed) this.#named.set(name, shape);
      return shape;
    }
    if (this.#isClosed) return undefined;
    this.#extras ??= this.#shapes.of(this.#rules.flatMap(extraRules));
    return this.#extras;
  }

  #findDefaults(): [string, unknown][] {
    return this.#rules.flatMap((rule) =>
      [...(rule.properties ?? [])].flatMap(([name, property]): [string, unknown][] => {
        const found = defaultOf(property);
        return found ? [[name, found.value]] : [];
      }),
    );
  }
}

const UNDECLARED = 'is not declared; add it to the schema, or allow extras there with "additionalProperties: true"';
