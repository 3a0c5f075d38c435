import { type AvroRecord, type AvroType, type Field, labelOf, logicalOf, shortName } from './type.ts';

// Avro's rules for reading with another schema than the writer's. The reader and the compatibility check share them.

const PROMOTIONS: Readonly<Record<string, readonly string[]>> = {
  int: ['long', 'float', 'double'],
  long: ['float', 'double'],
  float: ['double'],
  string: ['bytes'],
  bytes: ['string'],
};

/** The type, or the branch of it, that reads what was written as `written`, which is no union. Contents are not compared. */
export function counterpartOf(written: AvroType, read: AvroType): AvroType | undefined {
  const candidates = (read.kind === 'union' ? read.branches : [read]).filter((one) => matches(written, one));
  return candidates.find((one) => labelOf(one) === labelOf(written)) ?? candidates[0];
}

/** For each of the reader's fields, the writer's field that fills it, if any. */
export function sourcesOf(written: AvroRecord, read: AvroRecord): Map<Field, Field | undefined> {
  const byName = new Map(written.fields.map((field) => [field.name, field]));
  return new Map(
    read.fields.map((field) => [field, [field.name, ...field.aliases].map((name) => byName.get(name)).find(Boolean)]),
  );
}

function matches(written: AvroType, read: AvroType): boolean {
  if (!keepsMeaning(written, read)) return false;
  if (written.kind !== read.kind) return PROMOTIONS[written.kind]?.includes(read.kind) ?? false;
  if ('size' in written && 'size' in read && written.size !== read.size) return false;
  if (!('name' in written && 'name' in read)) return true;
  return shortName(written.name) === shortName(read.name) || read.aliases.includes(written.name);
}

/** Stricter than Avro, which would read milliseconds as microseconds, and 1.50 as 0.150. */
function keepsMeaning(written: AvroType, read: AvroType): boolean {
  const [from, to] = [logicalOf(written), logicalOf(read)];
  if (!from || !to) return (from ?? to)?.name !== 'decimal';
  return from.name === to.name && from.scale === to.scale && from.precision <= to.precision;
}
