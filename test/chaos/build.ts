import { execFile } from 'node:child_process';
import { copyFile, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { SABOTAGES, type SabotageName } from './sabotages.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Compiles millrace into a folder of its own, where a sabotage can patch it and the product needs no switch. */
export async function buildInto(folder: string, sabotage: SabotageName | undefined): Promise<void> {
  const flags = ['-p', 'tsconfig.build.json', '--noCheck', '--declaration', 'false', '--outDir', join(folder, 'dist')];
  await promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd: ROOT });
  for (const name of ['node_modules', 'assets']) await symlink(join(ROOT, name), join(folder, name));
  await copyFile(join(ROOT, 'package.json'), join(folder, 'package.json'));
  await copyFile(join(ROOT, 'test/chaos/replica.mjs'), join(folder, 'replica.mjs'));
  if (sabotage === undefined) return;
  const file = join(folder, 'dist', `${SABOTAGES[sabotage].module}.js`);
  await writeFile(file, patched(await readFile(file, 'utf8'), sabotage));
}

export function patched(code: string, sabotage: SabotageName): string {
  const { module, find, replace } = SABOTAGES[sabotage];
  const parts = code.split(find);
  if (parts.length === 2) return parts.join(replace);
  throw new Error(`The sabotage ${sabotage} no longer applies: src/${module}.ts must hold "${find}" exactly once.`);
}
