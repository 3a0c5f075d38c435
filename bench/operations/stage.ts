import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { applyCatalog, type Catalog, type ConnectOptions, defineCatalog } from 'millrace';
import { commandLine, peakMemoryIn } from '../command.ts';

const quiet = (): void => {};

export const TEXT = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };

export interface Stage {
  readonly catalog: Catalog;
  readonly options: ConnectOptions;
  /** Runs the built command with `--json`. */
  millrace<Output>(...args: string[]): Promise<{ output: Output; seconds: number; 'peak MiB': number }>;
}

/** Applies a catalog with these sections. */
export async function stageOf(bootstrap: string, name: string, sections: object): Promise<Stage> {
  const document = { system: { code: '1', name }, environments: { dev: { bootstrap, brokers: 1 } }, ...sections };
  const catalog = defineCatalog(document);
  await applyCatalog(catalog, { env: 'dev' });
  const cwd = mkdtempSync(join(tmpdir(), 'millrace-bench-'));
  process.once('exit', () => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, 'millrace.yaml'), JSON.stringify(document));
  return {
    catalog,
    options: { env: 'dev', handleSignals: false, logger: { debug: quiet, info: quiet, warn: quiet, error: quiet } },
    async millrace(...args) {
      const began = performance.now();
      const command = commandLine([...args, '--env', 'dev', '--json']);
      const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { cwd, maxBuffer: 2 ** 28 });
      const seconds = Number(((performance.now() - began) / 1000).toFixed(1));
      return {
        output: JSON.parse(stdout),
        seconds,
        'peak MiB': Math.round(peakMemoryIn(stderr) / 2 ** 20),
      };
    },
  };
}

/** Resolves `done` at the `count`th call of `tick`. */
export function countdown(count: number): { tick(): void; readonly done: Promise<void> } {
  let left = count;
  let finish = quiet;
  const done = new Promise<void>((resolve) => {
    finish = resolve;
  });
  return { done, tick: () => void (--left === 0 && finish()) };
}
