import { Fault, within } from '../invalid-payload.ts';
import { Input } from './binary.ts';
import { conversionOf } from './logical.ts';
import { counterpartOf, sourcesOf } from './resolution.ts';
import type { AvroRecord, AvroType, Enum, Field, Fixed, Primitive } from './type.ts';
import { describe, isWrapped, labelOf } from './type.ts';
import { defaultBytes } from './writer.ts';

/** Throws {@link Fault}. */
export type Read = (input: Input) => unknown;

/** Reads data of one type into the shape of another. What cannot be resolved fails only in a payload that has it. */
export class Readers {
  readonly #records = new Map<AvroRecord, Map<AvroRecord, Read>>();

  of(written: AvroType, wanted: AvroType): Read {
    if (written.kind === 'union') {
      const branches = written.branches.map((branch) => this.of(branch, wanted));
      return (input) => (branches[input.int()] ?? refuse('is no branch of its union'))(input);
    }
    const type = counterpartOf(written, wanted);
    if (!type) return () => refuse(`was written as ${describe(written)}, and must be ${describe(wanted)}`);
    const read = this.#matched(written, type);
    if (wanted.kind !== 'union' || !isWrapped(wanted) || type.kind === 'null') return read;
    const label = labelOf(type);
    return (input) => ({ [label]: read(input) });
  }

  #matched(written: Exclude<AvroType, { kind: 'union' }>, wanted: AvroType): Read {
    if (written.kind === 'record') return this.#record(written, wanted as AvroRecord);
    if (written.kind === 'enum') return enumReader(written, wanted as Enum);
    if ('of' in written) {
      return (written.kind === 'array' ? arrayReader : mapReader)(this.of(written.of, (wanted as typeof written).of));
    }
    const read = scalarReader(written, wanted);
    const conversion = conversionOf(wanted);
    return conversion ? (input) => conversion.load(read(input)) : read;
  }

  #record(written: AvroRecord, wanted: AvroRecord): Read {
    const byWanted = this.#records.get(written) ?? new Map<AvroRecord, Read>();
    let steps: Step[] | undefined;
    const readRecord: Read = (input) => {
      steps ??= this.#steps(written, wanted);
      const value: Record<string, unknown> = {};
      input.enter();
      for (const { name, read, isKept } of steps) {
        try {
          const item = read(input);
          if (isKept) value[name] = item;
        } catch (thrown) {
          throw within(name, thrown);
        }
      }
      input.leave();
      return value;
    };
    if (!byWanted.has(wanted)) this.#records.set(written, byWanted.set(wanted, readRecord));
    return byWanted.get(wanted) as Read;
  }

  #steps(written: AvroRecord, wanted: AvroRecord): Step[] {
    const targets = new Map<Field, Field>();
    const sources = sourcesOf(written, wanted);
    for (const [field, source] of sources)
      if (source && (field.name === source.name || !targets.has(source))) targets.set(source, field);
    const filled = new Set(targets.values());
    const onWire = written.fields.map((source) => {
      const { name, type } = targets.get(source) ?? source;
      return { name, read: this.of(source.type, type), isKept: targets.has(source) };
    });
    const missing = wanted.fields.filter((field) => !filled.has(field));
    return [...onWire, ...missing.map((field) => ({ name: field.name, read: this.#default(field), isKept: true }))];
  }

  /** Decoded anew each time, so that no two payloads share an object. */
  #default(field: Field): Read {
    if (field.default === undefined) return () => refuse('is required');
    const [bytes, read] = [defaultBytes(field), this.of(field.type, field.type)];
    return () => read(new Input(bytes));
  }
}

interface Step {
  readonly name: string;
  readonly read: Read;
  readonly isKept: boolean;
}

function refuse(problem: string): never {
  throw new Fault(problem);
}

const PRIMITIVE: Readonly<Record<Primitive['kind'], Read>> = {
  null: () => null,
  boolean: (input) => input.boolean(),
  int: (input) => input.int(),
  long: (input) => input.long(),
  float: (input) => input.float(),
  double: (input) => input.double(),
  bytes: (input) => input.bytes(),
  string: (input) => input.string(),
};

function scalarReader(written: Primitive | Fixed, { kind }: AvroType): Read {
  if (written.kind === 'fixed') return (input) => input.bytes(written.size);
  const read = PRIMITIVE[written.kind];
  if (kind === written.kind) return read;
  if (kind === 'string') return (input) => input.bytes().toString();
  if (kind === 'bytes' || kind === 'long') return PRIMITIVE[kind];
  return kind === 'float' ? (input) => Math.fround(Number(read(input))) : (input) => Number(read(input));
}

function enumReader(written: Enum, wanted: Enum): Read {
  const known = new Set(wanted.symbols);
  const symbols = written.symbols.map((symbol) => (known.has(symbol) ? symbol : wanted.default));
  return (input) => symbols[input.int()] ?? refuse(`is no symbol of ${wanted.name}`);
}

function arrayReader(read: Read): Read {
  return (input) => {
    const items: unknown[] = [];
    input.enter();
    for (let count = input.block(); count > 0; count = input.block()) {
      try {
        while (count-- > 0) items.push(read(input));
      } catch (thrown) {
        throw within(items.length, thrown);
      }
    }
    input.leave();
    return items;
  };
}

function mapReader(read: Read): Read {
  const entries = arrayReader((input) => [input.string(), read(input)]);
  return (input) => Object.fromEntries(entries(input) as [string, unknown][]);
}
