import type { MessageView } from '../../views/catalog.ts';

type Schema = MessageView['payload']['versions'][number]['revisions'][number];

export interface Field {
  /** As in `stops[].position.lat`. */
  readonly path: string;
  readonly type: string;
  readonly isRequired: boolean;
  readonly description: string;
  readonly rules: string;
}

/** What is read of a JSON Schema, or of an Avro type. */
interface Shape {
  readonly type?: unknown;
  readonly $ref?: string;
  readonly properties?: Readonly<Record<string, Shape>>;
  readonly required?: readonly string[];
  readonly fields?: readonly (Shape & { readonly name: string })[];
  readonly items?: Shape;
  readonly [keyword: string]: unknown;
}

/** The source shows what is deeper, or more. */
const DEEPEST = 5;
const MOST = 300;
const RULES = /^(enum|const|symbols|format|logicalType|pattern|default|(exclusiveM|m)(in|ax)\w+)$/;

/** A schema's plain outline. Alternatives and conditions are left to its source. */
export function fieldsOf({ format, definition }: Schema): Field[] {
  const root = definition as Shape;
  const fields: Field[] = [];
  const resolve = (shape: Shape): Shape => (shape.$ref ? { ...pointedAt(root, shape.$ref), ...shape } : shape);
  const membersOf = (shape: Shape): (readonly [name: string, member: Shape, isRequired: boolean])[] =>
    format === 'avro'
      ? (shape.fields ?? []).map((field) => [field.name, unwrapped(field), !('default' in field)])
      : Object.entries(shape.properties ?? {}).map(([name, member]) => [
          name,
          member,
          !!shape.required?.includes(name),
        ]);
  const walk = (shape: Shape, prefix: string, above: readonly unknown[]): void => {
    for (const [name, stated, isRequired] of above.length < DEEPEST ? membersOf(shape) : []) {
      if (fields.length >= MOST) return;
      const member = resolve(stated);
      const items = member.items && resolve(member.items);
      const rules = Object.entries(member).filter(([keyword]) => RULES.test(keyword));
      fields.push({
        ...{ path: prefix + name, isRequired },
        type: items ? `list of ${typeOf(items)}` : typeOf(member),
        description: String(member.description ?? member.doc ?? ''),
        rules: rules.map(([keyword, value]) => `${keyword} ${JSON.stringify(value)}`).join(', '),
      });
      const inner = items ?? member;
      const isRecursive = inner.properties !== undefined && above.includes(inner.properties);
      if (!isRecursive) walk(inner, `${prefix}${name}${items ? '[]' : ''}.`, [...above, inner.properties]);
    }
  };
  const top = resolve(root);
  walk(top, '', [top.properties]);
  return fields;
}

/** An Avro field with the keywords of its type, where that is one type and perhaps null. */
function unwrapped(field: Shape): Shape {
  const [only, ...others] = [field.type].flat().filter((type) => type !== 'null');
  return typeof only === 'object' && others.length === 0 ? { ...only, ...field, type: (only as Shape).type } : field;
}

function typeOf(shape: Shape | string): string {
  if (typeof shape === 'string') return shape;
  if (shape.type !== undefined) return ([shape.type].flat() as Shape[]).map(typeOf).join(' or ');
  return ['oneOf', 'anyOf', 'allOf', 'enum', 'const', '$ref'].find((keyword) => shape[keyword] !== undefined) ?? 'any';
}

function pointedAt(root: Shape, reference: string): Shape | undefined {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  const steps = reference
    .split('/')
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'));
  return steps.reduce<Shape | undefined>((shape, step) => shape?.[step] as Shape | undefined, root);
}
