import { Identifiers, oneLine, pascalCase } from '../identifiers.ts';

/** A writer may leave out what has a default. A reader always gets it. */
export type Side = 'written' | 'received';

export interface Member {
  readonly name: string;
  readonly type: string;
  readonly isOptional?: boolean;
  readonly description?: unknown;
}

/** A type's text, and whether it needs parentheses inside another. */
export interface Expression {
  readonly text: string;
  readonly isCompound?: boolean;
}

export function literal(value: unknown): string {
  return JSON.stringify(value).replace(/[\u2028\u2029]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}

function docComment(description: unknown): string {
  if (typeof description !== 'string' || description.trim() === '') return '';
  return `/** ${oneLine(description).replaceAll('*/', '*\\/').replaceAll('@ts-', '\\@ts-')} */\n`;
}

export function objectType(members: readonly Member[], extras?: string): string {
  const lines = members.map(({ name, type, isOptional, description }) => {
    const key = /^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name);
    return `${docComment(description)}${key}${isOptional ? `?: ${type === 'unknown' ? type : `${type} | undefined`}` : `: ${type}`};`;
  });
  if (extras) lines.push(`[name: string]: ${extras};`);
  return lines.length > 0 ? `{\n${lines.join('\n').replace(/^/gm, '  ')}\n}` : '{}';
}

export function operand({ text, isCompound }: Expression): string {
  return isCompound ? `(${text})` : text;
}

export function union(parts: readonly Expression[]): Expression {
  return joined(parts, ' | ', { neutral: 'never', absorbing: 'unknown' });
}

export function intersection(parts: readonly Expression[]): Expression {
  const operands = parts.length > 1 ? parts.map((part) => ({ text: operand(part) })) : parts;
  return joined(operands, ' & ', { neutral: 'unknown', absorbing: 'never' });
}

function joined(
  parts: readonly Expression[],
  operator: string,
  { neutral, absorbing }: Record<'neutral' | 'absorbing', string>,
): Expression {
  const distinct = new Map(parts.filter(({ text }) => text !== neutral).map((part) => [part.text, part]));
  if (distinct.has(absorbing)) return { text: absorbing };
  if (distinct.size > 1) return { text: [...distinct.keys()].join(operator), isCompound: true };
  return [...distinct.values()][0] ?? { text: neutral };
}

/** The exported types of one file. */
export class Declarations {
  readonly #identifiers = new Identifiers(['Types', 'Date', 'Buffer', 'Uint8Array']);
  readonly #names = new Map<string, string>();
  readonly #pending: { name: string; description: unknown; body: () => string }[] = [];

  /** The name of the type that `identity` stands for. Its `body` is asked for later, so it may refer to itself. */
  declare(identity: string, wanted: string, description: unknown, body: () => string): string {
    let name = this.#names.get(identity);
    if (!name) {
      name = this.#identifiers.claim(pascalCase(wanted));
      this.#names.set(identity, name);
      this.#pending.push({ name, description, body });
    }
    return name;
  }

  render(): string[] {
    const texts: string[] = [];
    // Writing one body may declare more, which the iterator then reaches.
    for (const { name, description, body } of this.#pending) {
      texts.push(`${docComment(description)}export type ${name} = ${body()};`);
    }
    return texts;
  }
}
