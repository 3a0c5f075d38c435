import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { patched, SABOTAGES } from './sabotages.ts';

it.each(Object.entries(SABOTAGES))('the sabotage %s applies to the source, and to nothing else', (name, sabotage) => {
  const source = readFileSync(new URL(`../../src/${sabotage.module}.ts`, import.meta.url), 'utf8');
  expect(patched(source, name)).toContain(sabotage.replace);
  expect(() => patched('', name)).toThrow('no longer applies');
});
