import type { Finding } from '../finding.ts';
import { shorten } from '../invalid-payload.ts';
import { parseAvro } from './parse.ts';
import { counterpartOf, sourcesOf } from './resolution.ts';
import { type AvroRecord, type AvroType, describe, labelOf } from './type.ts';

/** Why a reader with one Avro schema fails on what a writer with another writes. `*` in a path is any item. */
export function avroFindings(writer: unknown, reader: unknown): Finding[] {
  const findings: Finding[] = [];
  const pairs = new Pairs(parseAvro(writer).root, parseAvro(reader).root);
  const report = (path: string, problem: string) =>
    findings.push({
      verdict: 'breaking',
      path,
      schemaPath: '#',
      problem: `${shorten(path) || 'the payload'} ${problem}`,
    });
  for (const [written, wanted, path] of pairs.queue) {
    if (written.kind === 'union') {
      for (const branch of written.branches) pairs.add(branch, wanted, path);
      continue;
    }
    const read = counterpartOf(written, wanted);
    if (!read) report(path, `may be written as ${describe(written)}, and must be ${shorten(describe(wanted))}`);
    else if ('of' in written && 'of' in read) pairs.add(written.of, read.of, `${path}/*`);
    else if (written.kind === 'enum' && read.kind === 'enum' && read.default === undefined) {
      const known = new Set(read.symbols);
      const unknown = written.symbols.filter((symbol) => !known.has(symbol));
      if (unknown.length > 0)
        report(path, `may be ${shorten(unknown.join(' or '))}, which ${read.name} lacks and has no default for`);
    } else if (written.kind === 'record' && read.kind === 'record' && pairs.isFirst(written, read)) {
      for (const [field, source] of sourcesOf(written, read)) {
        if (source) pairs.add(source.type, field.type, `${path}/${field.name}`);
        else if (field.default === undefined) report(`${path}/${field.name}`, 'is not written, and has no default');
      }
    }
  }
  return findings;
}

/** Where the bytes of a later revision stop being those of an earlier one with more after them, if they do. */
export function layoutChange(earlier: unknown, later: unknown): string | undefined {
  const top = parseAvro(earlier).root;
  const pairs = new Pairs(top, parseAvro(later).root);
  for (const [a, b, path] of pairs.queue) {
    if (a.kind !== b.kind) return path;
    if (a.kind === 'enum' && b.kind === 'enum' && a.symbols.join() !== b.symbols.join()) return path;
    if ('of' in a && 'of' in b) pairs.add(a.of, b.of, `${path}/*`);
    if (a.kind === 'union' && b.kind === 'union') {
      if (a.branches.map(labelOf).join() !== b.branches.map(labelOf).join()) return path;
      for (const [i, branch] of a.branches.entries()) pairs.add(branch, b.branches[i] as AvroType, path);
    }
    if (a.kind !== 'record' || b.kind !== 'record') continue;
    const added = b.fields[a.fields.length];
    // The top record too may not grow where it occurs inside itself.
    if (added && path !== '') return `${path}/${added.name}`;
    for (const [i, { name, type }] of pairs.isFirst(a, b) ? a.fields.entries() : []) {
      const field = b.fields[i];
      if (!field || ![field.name, ...field.aliases].includes(name)) return `${path}/${name}`;
      pairs.add(type, field.type, `${path}/${name}`);
    }
  }
  return undefined;
}

/** Types that meet at one place in a payload. A queue, since a chain of named types may be longer than the stack. */
class Pairs {
  readonly queue: [AvroType, AvroType, path: string][];
  readonly #seen = new Set<string>();

  constructor(a: AvroType, b: AvroType) {
    this.queue = [[a, b, '']];
  }

  add(a: AvroType, b: AvroType, path: string): void {
    this.queue.push([a, b, path]);
  }

  isFirst(a: AvroRecord, b: AvroRecord): boolean {
    return this.#seen.size < this.#seen.add(`${a.name} ${b.name}`).size;
  }
}
