import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ConnectOptions } from 'millrace';
import { buildInto } from '../../support/build.ts';
import { type Running, spawnProgram } from '../../support/processes.ts';

const PROGRAMS = ['replica.mjs', 'start.mjs'] as const;
let build: string | undefined;

/** For the `beforeAll` of a file that starts processes. It returns its clean-up. */
export async function buildPrograms(): Promise<() => Promise<void>> {
  const folder = await mkdtemp(join(tmpdir(), 'millrace-scenarios-'));
  const sources = PROGRAMS.map((name) => new URL(name, import.meta.url));
  await buildInto(folder, sources);
  build = folder;
  return () => rm(folder, { recursive: true });
}

export function runProgram(name: (typeof PROGRAMS)[number], catalog: object, options: ConnectOptions): Running {
  if (!build) throw new Error('Call beforeAll(buildPrograms) in a file that starts processes.');
  return spawnProgram(process.execPath, [join(build, name), JSON.stringify({ catalog, options })]);
}
