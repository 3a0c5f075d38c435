import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadCatalog } from 'millrace';
import { expect, test } from 'vitest';
import { typedCatalog } from '../src/generate/typescript.ts';

const generated = readdirSync('examples', { recursive: true })
  .filter((file) => file.endsWith('millrace.gen.ts'))
  .map((file) => join('examples', file));

test.each(generated)('%s is what `millrace generate` writes', async (file) => {
  const catalog = await loadCatalog(join(dirname(file), 'millrace.yaml'));
  expect(readFileSync(file, 'utf8')).toBe(typedCatalog(catalog));
});
