import { styleText } from 'node:util';
import { MillraceError } from 'millrace';

const isColoured = process.stdout.isTTY && process.stdout.hasColors();
const styled = (style: 'bold' | 'dim' | 'green', text: string): string => (isColoured ? styleText(style, text) : text);

export function heading(text: string): void {
  console.log(`\n${styled('bold', text)}`);
}

export function say(text: string): void {
  console.log(`  ${text}`);
}

/** Prints a claim that the run has seen to be true, or ends the run. */
export function check(holds: unknown, claim: string): asserts holds {
  if (!holds) throw new MillraceError('example-failed', `This should be true, and is not: ${claim}`);
  say(`${styled('green', '✓')} ${claim}`);
}

/** Prints aligned columns under a header. Those that hold numbers are aligned to the right. */
export function table(header: readonly string[], rows: readonly (readonly (string | number)[])[]): void {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => String(row[column]).length)));
  const line = (row: readonly (string | number)[]): string =>
    widths
      .map((width, column) => String(row[column])[typeof rows[0]?.[column] === 'number' ? 'padStart' : 'padEnd'](width))
      .join('  ')
      .trimEnd();
  say(styled('dim', line(header)));
  for (const row of rows) say(line(row));
}
