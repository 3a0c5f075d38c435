import type { ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { MillraceError } from '../core/errors.ts';
import type { Guard } from './guard.ts';
import { LOOPBACK, requireFree } from './ports.ts';
import { dataFolderName, type NodeLayout } from './settings.ts';

const START_TIMEOUT = 120_000;
const STOP_TIMEOUT = 20_000;
/** Length 10, ApiVersions (18) version 0, correlation id 0, no client id. */
const API_VERSIONS_REQUEST = Buffer.from('0000000a0012000000000000ffff', 'hex');

export interface Launch {
  readonly guard: Guard;
  readonly java: string;
  /** The JVM's flags and class path. */
  readonly jvm: readonly string[];
  readonly dir: string;
  readonly propertiesFile: string;
}

/** One Kafka process, both broker and controller, which can be ended and started again on the same data and ports. */
export class KafkaNode {
  readonly layout: NodeLayout;
  readonly logFile: string;
  readonly #launch: Launch;
  #process: ChildProcess | undefined;
  #exited: Promise<void> = Promise.resolve();

  constructor(layout: NodeLayout, launch: Launch) {
    this.layout = layout;
    this.logFile = join(launch.dir, `${dataFolderName(layout)}.log`);
    this.#launch = launch;
  }

  get id(): number {
    return this.layout.id;
  }

  /** Undefined while it is not running. */
  get pid(): number | undefined {
    return this.#process?.pid;
  }

  /** Resolves when the present process ends, for whatever reason. */
  get exited(): Promise<void> {
    return this.#exited;
  }

  async format(args: readonly string[], signal?: AbortSignal): Promise<void> {
    const { guard, java, jvm, dir, propertiesFile } = this.#launch;
    const tool = ['-XX:TieredStopAtLevel=1', ...jvm, 'kafka.tools.StorageTool'];
    const { ok, output } = await guard.run(java, [...tool, 'format', '-c', propertiesFile, ...args], {
      cwd: dir,
      signal,
    });
    if (!ok) throw failure('could not prepare its data folder', output);
  }

  /** Resolves once it serves clients, which takes a majority of the nodes. */
  async start(signal?: AbortSignal): Promise<void> {
    const { guard, java, jvm, dir, propertiesFile } = this.#launch;
    const log = openSync(this.logFile, 'w');
    const child = guard.spawn(java, [...jvm, 'kafka.Kafka', propertiesFile], { cwd: dir, stdio: ['ignore', log, log] });
    closeSync(log);
    this.#process = child;
    this.#exited = new Promise<void>((resolve) => {
      child.once('exit', () => resolve()).once('error', () => resolve());
    }).then(() => {
      this.#process = undefined;
    });

    const deadline = Date.now() + START_TIMEOUT;
    while (!(await answers(this.layout.listeners[0].port))) {
      if (this.#process !== child) {
        for (const { port } of this.layout.listeners) await requireFree(port);
        throw await this.failure('stopped while starting');
      }
      if (Date.now() > deadline) throw await this.failure(`did not start in ${START_TIMEOUT / 1000} s`);
      await delay(50, undefined, { signal });
    }
  }

  /** As a crash would. */
  async kill(): Promise<void> {
    this.#process?.kill('SIGKILL');
    await this.#exited;
  }

  /** Lets it hand over and flush, so that its next start needs no recovery. */
  async stop(patience = STOP_TIMEOUT): Promise<void> {
    this.#process?.kill('SIGTERM');
    const timer = setTimeout(() => this.kill(), patience);
    await this.#exited;
    clearTimeout(timer);
  }

  /** An error that quotes the log, which may be about to be removed. */
  async failure(what: string): Promise<MillraceError> {
    return failure(what, await readFile(this.logFile, 'utf8').catch(() => ''));
  }
}

function failure(what: string, log: string): MillraceError {
  const lines = log.split('\n').filter((line) => line.trim() !== '' && !/^\s+(at |\.\.\. )/.test(line));
  const words = lines.length > 0 ? ` Its last words:\n${lines.slice(-6).join('\n')}\n` : '';
  return new MillraceError('kafka-failed', `Kafka ${what}.${words}`, {
    next: 'Check its settings, the free memory and disk, and that its data is from this version of Kafka.',
  });
}

/** Kafka may accept connections early, but answers only once it has caught up and may lead partitions. */
function answers(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK, () => socket.write(API_VERSIONS_REQUEST));
    const conclude = (answered: boolean): void => {
      socket.destroy();
      resolve(answered);
    };
    socket.setTimeout(1_000, () => conclude(false));
    socket.once('data', () => conclude(true));
    socket.on('error', () => {}).once('close', () => conclude(false));
  });
}
