import { isObject, type Keywords, mapSubschemas, mapValues, pointerSteps } from '../schema/keywords.ts';

/**
 * A bundled JSON Schema as AsyncAPI takes it: in the words of draft-07, with each definition as a schema of its own.
 * The keys of the result are `id` and `id.{definition}`, and references point to them under `base`.
 */
export function draft07Schemas(definition: unknown, id: string, base: string): Record<string, unknown> {
  const convert = (schema: unknown): unknown => {
    if (!isObject(schema)) return schema === false ? { not: {} } : {};
    const { $schema, $defs, definitions, discriminator, ...own } = schema;
    const { $ref, prefixItems, dependentRequired, dependentSchemas, nullable, ...result } = mapSubschemas(own, convert);
    for (const prose of ['title', 'description']) if (typeof result[prose] !== 'string') delete result[prose];
    if (prefixItems) Object.assign(result, { items: prefixItems, additionalItems: result.items ?? true });
    if (dependentRequired || dependentSchemas) {
      result.dependencies = Object.assign({}, result.dependencies, dependentRequired, dependentSchemas);
    }
    if (nullable && result.type) result.type = [...new Set([result.type, 'null'].flat())];
    if (typeof $ref !== 'string') return result;
    const reference = { $ref: `${base}/${[id, ...pointerSteps($ref).slice(1)].join('.')}` };
    // Draft-07 ignores whatever stands beside a $ref.
    return Object.keys(result).length === 0 ? reference : { ...result, allOf: [reference, result.allOf ?? []].flat() };
  };
  const hoisted = isObject(definition) ? ((definition.$defs ?? definition.definitions ?? {}) as Keywords) : {};
  const named = Object.entries(hoisted).map(([name, schema]) => [`${id}.${name}`, schema]);
  return mapValues({ [id]: definition, ...Object.fromEntries(named) }, convert);
}
