import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const SOURCE = fileURLToPath(new URL('../../src/', import.meta.url));
const CLI = join(SOURCE, 'cli/main.ts');
// By its full path, so that it is found from any working folder.
const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

export interface RunOptions {
  readonly cwd?: string;
  /** Added to this process's; `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
  /** All of standard input. Without it, that stays open. */
  readonly input?: string;
}

export interface Finished {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Running {
  readonly child: ChildProcessWithoutNullStreams;
  /** What it has written so far. */
  readonly output: { stdout: string; stderr: string };
  readonly finished: Promise<Finished>;
}

const running = new Set<ChildProcessWithoutNullStreams>();
process.once('exit', killPrograms);

export function killPrograms(): void {
  for (const child of running) child.kill('SIGKILL');
}

export function spawnProgram(program: string, args: readonly string[], { cwd, env, input }: RunOptions = {}): Running {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  running.add(child);
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text: string) => {
      output[stream] += text;
    });
  }
  // A program may exit without reading its input; its exit code tells the test more than EPIPE would.
  child.stdin.on('error', () => {});
  if (input !== undefined) child.stdin.end(input);
  const finished = new Promise<Finished>((resolve, reject) => {
    child.once('error', reject).once('close', (code, signal) => {
      running.delete(child);
      resolve({ code, signal, ...output });
    });
  });
  return { child, output, finished };
}

/** Node's arguments for a TypeScript file. What `shared-build.ts` has compiled starts a second sooner. */
export function nodeArguments(path = CLI): string[] {
  const build = process.env.MILLRACE_TEST_BUILD;
  if (build && path.startsWith(SOURCE)) {
    const compiled = join(build, 'dist', path.slice(SOURCE.length).replace(/\.ts$/, '.js'));
    if (existsSync(compiled)) return [compiled];
  }
  return ['--conditions=millrace-source', '--import', TSX, path];
}

/** Runs a TypeScript file as one process, in which `millrace` is the present source. */
export function spawnSource(file: string | URL, args: readonly string[] = [], options?: RunOptions): Running {
  const path = typeof file === 'string' ? file : fileURLToPath(file);
  return spawnProgram(process.execPath, [...nodeArguments(path), ...args], options);
}

export function spawnCli(args: readonly string[], options?: RunOptions): Running {
  return spawnSource(CLI, args, options);
}

export function runCli(args: readonly string[], options?: RunOptions): Promise<Finished> {
  return spawnCli(args, { input: '', ...options }).finished;
}
