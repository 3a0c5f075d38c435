import { printable } from '../../catalog/problems.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../core/units.ts';
import type { Content } from '../../operations/content.ts';
import { table } from '../catalog/table.ts';
import { print } from '../output.ts';

/** What `JSON.stringify` leaves as it is, although a terminal obeys it or reorders the line for it. */
const STEERING = /[\u007f-\u009f\p{Bidi_Control}\u2028\u2029]/gu;

function escaped(text: string): string {
  return text.replace(STEERING, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Other people's text in a line can then neither steer the terminal nor begin a line of its own. */
export function inert(line: string): string {
  return escaped(printable(line));
}

/** The same value to a parser. */
export function inertJson(value: unknown, indent = 2): string {
  return escaped(JSON.stringify(value, null, indent));
}

export function printLines(lines: readonly string[]): void {
  print(lines.map(inert).join('\n'));
}

/** A length of time in its two largest units: `2h5m`, `3s120ms`. */
export function roughly(milliseconds: number): string {
  const length = Math.abs(milliseconds);
  const units = [DAY, HOUR, MINUTE, SECOND, 1];
  const step = units[units.findIndex((unit) => length >= unit) + 1] ?? 1;
  return (milliseconds < 0 ? '-' : '') + formatDuration(length - (length % step));
}

export function toSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

/** The bytes of a record that could not be decoded. */
export function rawText({ raw }: Content): string {
  if (!raw) return '(no value)';
  return raw.encoding === 'utf8' ? raw.data : `(base64) ${raw.data}`;
}

export function withoutPrefix(name: string, prefix: string): string {
  return name.startsWith(prefix) ? name.slice(prefix.length) : name;
}

export function columns(rows: readonly (readonly (string | number)[])[], numeric: readonly number[]): string {
  return table(
    rows.map((row) => row.map((cell) => inert(String(cell)))),
    numeric,
  );
}
