import { createHash } from 'node:crypto';
import { parseAvro } from '../../schema/avro/parse.ts';
import { type AvroRecord, type AvroType, isWrapped, labelOf, logicalOf, shortName } from '../../schema/avro/type.ts';
import { type Declarations, type Expression, literal, objectType, operand, type Side, union } from './syntax.ts';

const SCALARS: Readonly<Record<string, readonly [received: string, written?: string]>> = {
  null: ['null'],
  boolean: ['boolean'],
  int: ['number'],
  float: ['number'],
  double: ['number'],
  long: ['bigint', 'bigint | number'],
  string: ['string'],
  bytes: ['Buffer', 'Uint8Array'],
  fixed: ['Buffer', 'Uint8Array'],
  decimal: ['string'],
  date: ['string'],
  'timestamp-millis': ['Date'],
};

/** Declares the type of an Avro record under `name`, and the records inside it under their own. Gives the name it got. */
export function declareAvroType(
  declarations: Declarations,
  definition: unknown,
  side: Side,
  { name, description }: { name: string; description: string | undefined },
): string {
  const { root } = parseAvro(definition);
  const schema = createHash('sha256').update(JSON.stringify(definition)).digest('hex');

  function named(record: AvroRecord): string {
    const wanted = `${record === root ? name : shortName(record.name)}${side === 'received' ? ' received' : ''}`;
    const members = () =>
      record.fields.map((field) => ({
        name: field.name,
        type: typeOf(field.type).text,
        isOptional: side === 'written' && field.default !== undefined,
        description: field.doc,
      }));
    const about = (record === root ? description : undefined) ?? record.doc;
    const body = () => objectType(members(), record.fields.length > 0 ? undefined : 'never');
    return declarations.declare(`${wanted} ${record.name} ${schema}`, wanted, about, body);
  }

  function typeOf(type: AvroType): Expression {
    if (type.kind === 'record') return { text: named(type) };
    if (type.kind === 'enum') return union(type.symbols.map((symbol) => ({ text: literal(symbol) })));
    if (type.kind === 'array') return { text: `${operand(typeOf(type.of))}[]` };
    if (type.kind === 'map') return { text: `{ [key: string]: ${typeOf(type.of).text} }` };
    if (type.kind === 'union') {
      const wrapped = (branch: AvroType) => ({ text: `{ ${literal(labelOf(branch))}: ${typeOf(branch).text} }` });
      return union(
        type.branches.map((branch) => (isWrapped(type) && branch.kind !== 'null' ? wrapped : typeOf)(branch)),
      );
    }
    const [received, written = received] = SCALARS[logicalOf(type)?.name ?? ''] ?? SCALARS[type.kind] ?? ['never'];
    const text = side === 'received' ? received : written;
    return { text, isCompound: text.includes('|') };
  }

  return named(root as AvroRecord);
}
