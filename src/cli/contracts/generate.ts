import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadCatalog } from '../../catalog/load.ts';
import { MillraceError } from '../../core/errors.ts';
import { typedCatalog } from '../../generate/typescript.ts';
import { say } from '../output.ts';
import type { CatalogFlags } from '../shared-options.ts';

export async function generateCommand(flags: CatalogFlags & { out?: string; check?: boolean }): Promise<void> {
  const text = typedCatalog(await loadCatalog(flags.catalog));
  const path = flags.out ?? join(dirname(flags.catalog), 'millrace.gen.ts');
  if (!flags.check) writeFileSync(path, text);
  else if (readFileSync(path, 'utf8') !== text) throw new MillraceError('generated-stale', `${path} is stale.`);
  say(`${path} is up to date.`);
}
