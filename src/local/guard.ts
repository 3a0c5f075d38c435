import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';

// No exit hook runs after SIGKILL, but the system always closes a dead process's pipes. So a second process reads
// orders until its input ends, and then cleans up. It is text so that it runs the same from source and from a bundle.
const PROGRAM = `
const pids = new Set(), paths = [];
const signal = (pid, name) => { try { return process.kill(pid, name); } catch { return false; } };
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [order, value] = JSON.parse(line);
    if (order === 'remove') paths.push(value); else pids[order](value);
  })
  .on('close', async () => {
    for (const pid of pids) signal(-pid, 'SIGKILL') || signal(pid, 'SIGKILL');
    for (let turn = 0; turn < 100 && [...pids].some((pid) => signal(pid, 0)); turn++) {
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    for (const path of paths) require('node:fs').rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  });
`;

/** Owns processes and paths, and ends and removes them on `release` or when this process dies, however it dies. */
export class Guard {
  readonly #process = spawn(process.execPath, ['--eval', PROGRAM], {
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
    detached: true,
    windowsHide: true,
  });
  readonly #ended = once(this.#process, 'exit');

  constructor() {
    this.#process.unref();
    // An order can follow the release, when a child exits because of it.
    (this.#process.stdin as Socket).unref().on('error', () => {});
  }

  /** A process that lives until all that is guarded is gone. */
  get pid(): number | undefined {
    return this.#process.pid;
  }

  /** The child has its own process group: Ctrl-C reaches only its parent, which decides how to stop it. */
  spawn(command: string, args: readonly string[], options: SpawnOptions): ChildProcess {
    const child = spawn(command, args, { ...options, detached: true, windowsHide: true });
    const { pid } = child;
    if (pid !== undefined) {
      this.#order('add', pid);
      child.once('exit', () => this.#order('delete', pid));
    }
    return child;
  }

  /** Runs a program to its end, or until `signal` aborts. */
  async run(command: string, args: readonly string[], options: SpawnOptions): Promise<{ ok: boolean; output: string }> {
    const child = this.spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        output += text;
      });
    }
    const [code] = await once(child, 'close');
    return { ok: code === 0, output };
  }

  removeLater(path: string): void {
    this.#order('remove', path);
  }

  async release(): Promise<void> {
    this.#process.ref();
    this.#process.stdin.end();
    await this.#ended;
  }

  #order(order: 'add' | 'delete' | 'remove', value: number | string): void {
    this.#process.stdin.write(`${JSON.stringify([order, value])}\n`);
  }
}
