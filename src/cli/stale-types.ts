import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Catalog } from '../catalog/model.ts';
import { NOTICE } from '../generate/notice.ts';
import { say } from './output.ts';

/** Programs run on the generated file, so after a forgotten `generate` they use other topics than were just made. */
export async function noteStaleTypes(catalog: Catalog, catalogFile: string): Promise<void> {
  const path = join(dirname(catalogFile), 'millrace.gen.ts');
  const existing = await readFile(path, 'utf8').catch(() => '');
  if (!existing.includes(NOTICE)) return;
  const { typedCatalog } = await import('../generate/typescript.ts');
  if (existing.replaceAll('\r\n', '\n') === typedCatalog(catalog)) return;
  say(`Note: ${path} is out of date, so programs that import it use another catalog. Run \`millrace generate\`.`);
}
