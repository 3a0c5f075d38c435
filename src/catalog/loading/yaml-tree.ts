import { isAlias, isMap, isScalar, isSeq, LineCounter, type ParsedNode } from 'yaml';
import { formatCount, formatSize } from '../../core/units.ts';
import type { Place, Problem } from '../problems.ts';
import { MAX_ERRORS, quoted } from './report.ts';
import { MAX_DEPTH, MAX_FILE_BYTES, MAX_VALUES, type Mapping, type Node } from './tree.ts';
import { lineAt, MISPLACED_NO_BREAK, mayHoldSecret, parseYaml, TOO_DEEP, USE_PLAIN_SPACES } from './yaml-syntax.ts';

/** A node with its size and height once aliases are expanded. They are added up, never expanded to be counted. */
interface Measured {
  readonly node: Node;
  readonly values: number;
  readonly height: number;
}

/** Parses one YAML document. Where that fails it adds the reasons to `problems` and gives undefined. */
export function treeOfYaml(source: string, file: string | undefined, problems: Problem[]): Node | undefined {
  const text = source.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  const placeAt = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line: line || 1, column: col || 1 };
  };
  let usable = true;
  let complaints = 0;
  const complain = (offset: number, code: string, message: string) => {
    if (++complaints <= MAX_ERRORS) problems.push({ severity: 'error', code, message, ...placeAt(offset) });
  };
  const refuse = (offset: number, code: string, message: string): undefined => {
    if (usable) complain(offset, code, message);
    usable = false;
  };

  if (Buffer.byteLength(source) > MAX_FILE_BYTES) {
    return refuse(
      0,
      'too-large',
      `The file is larger than ${formatSize(MAX_FILE_BYTES)}. Move schemas to files of their own.`,
    );
  }
  if (text.includes('\0')) return refuse(0, 'not-utf8', 'The file is not UTF-8 text. Save it as UTF-8.');

  const parsed = parseYaml(text, lineCounter);
  if ('faults' in parsed) {
    for (const { offset, code, message } of parsed.faults) complain(offset, code, message);
    return undefined;
  }

  const anchors = new Map<string, Measured>();
  // A running total, since merge keys copy what they name long before the mapping around them is measured.
  let total = 0;
  const convert = (yaml: ParsedNode | null, near: number, depth: number): Measured => {
    const offset = yaml?.range?.[0] ?? near;
    const place = placeAt(offset);
    let measured: Measured = { node: { kind: 'scalar', place, value: null, text: '' }, values: 1, height: 1 };
    if (!usable || !yaml) return measured;
    if (isAlias(yaml)) {
      const target = anchors.get(yaml.source);
      if (!target) {
        const what = mayHoldSecret(lineAt(text, offset)) ? 'This alias' : `The alias ${quoted(`*${yaml.source}`)}`;
        const fix = 'Define it above, or quote the value if it is text.';
        refuse(offset, 'yaml-syntax', `${what} follows no finished anchor. ${fix}`);
      }
      measured = target ?? measured;
    } else if (isScalar(yaml)) {
      if (yaml.type === 'PLAIN' && MISPLACED_NO_BREAK.test(yaml.source))
        refuse(offset, 'yaml-syntax', USE_PLAIN_SPACES);
      measured = { ...measured, node: { kind: 'scalar', place, value: yaml.value, text: yaml.source } };
    } else if (depth <= MAX_DEPTH) {
      const children: Measured[] = [];
      const child = (item: ParsedNode | null, at: number): Node => {
        const converted = convert(item, at, depth + 1);
        children.push(converted);
        return converted.node;
      };
      const node: Node = isSeq(yaml)
        ? { kind: 'list', place, items: yaml.items.map((item) => child(item as ParsedNode, offset)) }
        : { kind: 'mapping', place, entries: entriesOf(yaml, child) };
      const values = children.reduce((sum, item) => sum + item.values, 1);
      measured = { node, values, height: children.reduce((most, item) => Math.max(most, item.height), 0) + 1 };
    }
    total += isAlias(yaml) ? measured.values : 1;
    if (depth + measured.height - 1 > MAX_DEPTH) {
      refuse(offset, 'too-deep', TOO_DEEP);
    } else if (total > MAX_VALUES) {
      refuse(
        offset,
        'too-large',
        `With its aliases expanded the file has more than ${formatCount(MAX_VALUES)} values. Share large schemas through files.`,
      );
    }
    if (yaml.anchor) anchors.set(yaml.anchor, measured);
    return measured;
  };

  const entriesOf = (yaml: ParsedNode, child: (item: ParsedNode | null, at: number) => Node): Mapping['entries'] => {
    const entries = new Map<string, { key: Place; node: Node }>();
    const own = new Set<string>();
    for (const pair of isMap(yaml) ? yaml.items : []) {
      const offset = pair.key?.range?.[0] ?? yaml.range[0];
      const key = child(pair.key, offset);
      const node = child(pair.value, offset);
      if (key.kind !== 'scalar') {
        refuse(offset, 'yaml-syntax', 'A key must be plain text. Quote a value that starts with { or [.');
      } else if (key.text === '<<') {
        for (const merged of node.kind === 'list' ? node.items : [node]) {
          if (merged.kind !== 'mapping')
            refuse(offset, 'yaml-syntax', 'Only mappings can be merged with <<. Give it an alias of one.');
          else if (usable) for (const [name, entry] of merged.entries) if (!entries.has(name)) entries.set(name, entry);
        }
      } else if (own.has(key.text)) {
        const first = entries.get(key.text)?.key.line;
        complain(offset, 'duplicate-key', `This key is already on line ${first}. Merge the two, or remove one.`);
      } else {
        own.add(key.text);
        entries.set(key.text, { key: placeAt(offset), node });
      }
    }
    return entries;
  };

  const { node } = convert(parsed.contents, 0, 1);
  return usable ? node : undefined;
}
