/** A JSON Schema as it was written: an object of keywords, or a boolean. */
export type JsonSchema = boolean | Keywords;
export type Keywords = Record<string, unknown>;

/** Keywords whose value is a schema or a list of schemas, in draft-07 or 2020-12. */
const HOLD_SCHEMAS = new Set([
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else', 'contentSchema'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'contains'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames'],
]);
/** Keywords whose value maps names to schemas. */
const NAME_SCHEMAS = new Set([
  ...['properties', 'patternProperties', 'dependentSchemas', 'dependencies'],
  ...['$defs', 'definitions'],
]);

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A copy of `schema` in which each direct subschema that is an object is replaced. `step` is the pointer to it. */
export function mapSubschemas(schema: Keywords, replace: (subschema: Keywords, step: string) => unknown): Keywords {
  const one = (value: unknown, step: string): unknown => (isObject(value) ? replace(value, step) : value);
  return mapValues(schema, (value, keyword) => {
    if (NAME_SCHEMAS.has(keyword) && isObject(value)) {
      return mapValues(value, (subschema, name) => one(subschema, `/${keyword}/${escapePointer(name)}`));
    }
    if (!HOLD_SCHEMAS.has(keyword)) return value;
    return Array.isArray(value) ? value.map((item, i) => one(item, `/${keyword}/${i}`)) : one(value, `/${keyword}`);
  });
}

/** Calls `visit` for `schema` and each object schema written inside it. References are not followed. */
export function eachSchema(schema: unknown, visit: (schema: Keywords, pointer: string) => void, pointer = '#'): void {
  if (!isObject(schema)) return;
  visit(schema, pointer);
  mapSubschemas(schema, (subschema, step) => eachSchema(subschema, visit, pointer + step));
}

export function mapValues<A, B>(object: Record<string, A>, map: (value: A, key: string) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}

export function escapePointer(name: string): string {
  return name.replaceAll('~', '~0').replaceAll('/', '~1');
}

export function pointerSteps(pointer: string): string[] {
  const steps = pointer.split('/').slice(1);
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** What a JSON Pointer (`/a/b` or `#/a/b`) leads to in `document`, if anything. */
export function follow(document: unknown, pointer: string): unknown {
  let value = document;
  for (const step of pointerSteps(pointer)) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as Keywords)[step];
  }
  return value;
}
