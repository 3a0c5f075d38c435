import { MillraceError } from '../core/errors.ts';
import { follow, isObject, type JsonSchema, type Keywords, mapSubschemas, pointerSteps } from './keywords.ts';

export interface SchemaDocument {
  readonly path: string;
  readonly content: unknown;
}

/** A schema and what its references are relative to. */
interface Located {
  readonly schema: unknown;
  readonly path: string;
  /** The URI of the innermost enclosing `$id`, or one made up for the file. */
  readonly base: string;
}

/** Identity and storage, which have no meaning left once every reference is local. */
const DROPPED = ['$id', '$anchor', '$defs', 'definitions'];

/**
 * Copies everything that `root` refers to into its own definitions. Afterwards each `$ref` is `#` or names one of
 * them, and no `$id` is left to collide with another schema's. `open` is only ever asked for file paths.
 */
export function bundle(
  root: SchemaDocument,
  open: (reference: string, referrer: string) => SchemaDocument,
): JsonSchema {
  if (!isObject(root.content)) return root.content as JsonSchema;
  const holder = String(root.content.$schema).includes('draft-0') ? 'definitions' : '$defs';
  const identified = new Map<string, Located>();
  const located = new Map<unknown, Located>();
  const references = new Map<unknown, string>([[root.content, '#']]);
  const hoisted = new Map<string, Located>();

  function index(schema: unknown, path: string, outer: string): Located {
    const known = located.get(schema);
    if (known || !isObject(schema)) return known ?? { schema, path, base: outer };
    const id = typeof schema.$id === 'string' ? absolute(schema.$id, outer) : undefined;
    const base = id?.replace(/#.*/, '') ?? outer;
    const here = { schema, path, base };
    located.set(schema, here);
    if (id) identified.set(id.replace(/#$/, ''), here);
    if (typeof schema.$anchor === 'string') identified.set(`${base}#${schema.$anchor}`, here);
    mapSubschemas(schema, (subschema) => index(subschema, path, base));
    return here;
  }

  function enter({ content, path }: SchemaDocument): Located {
    // Each file gets a host of its own, so that equal relative ids in two files stay apart.
    const top = index(content, path, `schema://file-${identified.size}/`);
    identified.set(top.base, top);
    return top;
  }

  function resolve(reference: string, from: Located): Located {
    const [address = '', encoded = ''] = reference.split('#');
    const fragment = decoded(encoded);
    let resource = identified.get(address === '' ? from.base : (absolute(address, from.base) ?? ''));
    if (!resource && /^([a-z][a-z0-9+.-]+:|\/\/)/i.test(address)) {
      throw unresolved(reference, from, 'Schemas are never fetched: save it as a file, and refer to that by its path.');
    }
    resource ??= enter(open(decoded(address), from.path));
    const isPointer = fragment === '' || fragment.startsWith('/');
    const target = isPointer
      ? follow(resource.schema, fragment)
      : identified.get(`${resource.base}#${fragment}`)?.schema;
    if (isObject(target) || typeof target === 'boolean') return index(target, resource.path, resource.base);
    throw unresolved(reference, from, `There is no schema at "#${fragment}" in ${resource.path}.`);
  }

  function localReference(reference: string, from: Located): string {
    const target = resolve(reference, from);
    let local = references.get(target.schema);
    if (!local) {
      const stem = nameFor(reference);
      let name = stem;
      for (let n = 2; hoisted.has(name); n++) name = `${stem}${n}`;
      hoisted.set(name, target);
      local = `#/${holder}/${name}`;
      references.set(target.schema, local);
    }
    return local;
  }

  function copy(from: Located): unknown {
    if (!isObject(from.schema)) return from.schema;
    const kept = Object.entries(from.schema).filter(([keyword]) => !DROPPED.includes(keyword));
    const result = mapSubschemas(Object.fromEntries(kept), (subschema) => copy(index(subschema, from.path, from.base)));
    if (from.schema !== root.content) delete result.$schema;
    // YAML reads the bare word in `type: [string, null]` as a value.
    if (Array.isArray(result.type)) result.type = result.type.map((type) => type ?? 'null');
    if (typeof result.$ref === 'string') result.$ref = localReference(result.$ref, from);
    return result;
  }

  const result = copy(enter(root)) as Keywords;
  const definitions: [string, unknown][] = [];
  // Copying a definition may hoist more, which the iterator then reaches.
  for (const [name, target] of hoisted) definitions.push([name, copy(target)]);
  return definitions.length > 0 ? { ...result, [holder]: Object.fromEntries(definitions) } : result;
}

function absolute(reference: string, base: string): string | undefined {
  return URL.canParse(reference, base) ? new URL(reference, base).href : undefined;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The last word of a reference, in characters that need no escaping in a pointer or a URI. */
function nameFor(reference: string): string {
  const [address = '', fragment = ''] = reference.split('#');
  const word = fragment ? pointerSteps(`/${decoded(fragment)}`).at(-1) : address.split(/[\\/]/).at(-1)?.split('.')[0];
  return word?.replace(/[^A-Za-z0-9_-]+/g, '-').replace(/^_+/, '') || 'schema';
}

function unresolved(reference: string, from: Located, next: string): MillraceError {
  return new MillraceError('schema-reference', `Cannot resolve $ref "${reference}" in ${from.path}.`, { next });
}
