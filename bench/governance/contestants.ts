import { execFile } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findJava, KAFKA_VERSION } from '../../src/local/installation.ts';
import { mavenClassPath } from '../../src/local/maven.ts';
import { commandLine, peakMemoryIn } from '../command.ts';
import type { Workload } from './workload.ts';

export type Job = 'apply' | 'plan';

export interface Run {
  /** From the start of the process to its end. */
  readonly seconds: number;
  /** Peak resident memory. Only millrace reports it. */
  readonly bytes: number;
}

/** Rejects unless the job succeeds, and a plan also unless it is empty. */
export type Contestant = (job: Job, bootstrap: string, workload: Workload) => Promise<Run>;

const execute = promisify(execFile);

async function timed(program: string, args: readonly string[]): Promise<Run> {
  const started = performance.now();
  const { stderr } = await execute(program, args, { maxBuffer: 2 ** 28 });
  const seconds = (performance.now() - started) / 1000;
  return { seconds, bytes: peakMemoryIn(stderr) };
}

export function millrace(cli: string | undefined): Contestant {
  return (job, bootstrap, { catalog }) => {
    const flags = ['--catalog', catalog, '--env', 'dev', '--bootstrap', bootstrap];
    return timed(process.execPath, commandLine([job, ...flags, ...(job === 'apply' ? ['--yes'] : [])], cli));
  };
}

export async function bareJava(folder: string): Promise<Contestant> {
  const java = await findJava();
  const jars = await mavenClassPath([`org.apache.kafka:kafka-clients:${KAFKA_VERSION}`, 'org.slf4j:slf4j-nop:1.7.36']);
  const classes = join(folder, 'classes');
  await execute(`${java}c`, ['-cp', jars, '-d', classes, fileURLToPath(new URL('BareAdmin.java', import.meta.url))]);
  const classPath = [classes, jars].join(delimiter);
  return (job, bootstrap, { lists }) => timed(java, ['-cp', classPath, 'BareAdmin', job, bootstrap, lists]);
}
