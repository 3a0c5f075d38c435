import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findJava } from '../../src/local/installation.ts';
import { cacheFolder } from '../../src/local/maven.ts';

export interface ClassArchive {
  /** They use the archive, or have the JVM write it at an orderly exit. */
  readonly flags: readonly string[];
  readonly exists: boolean;
  /** After that exit: keeps what was written for later runs. */
  keep(): void;
}

let javaVersion: Promise<string> | undefined;

/** A program's classes, parsed once and kept in the cache. That halves a JVM's start; one that does not fit is ignored. */
export async function classArchive(program: string, classPath: string): Promise<ClassArchive> {
  javaVersion ??= findJava().then(async (java) => (await promisify(execFile)(java, ['-version'])).stderr);
  const digest = createHash('sha256').update(`${await javaVersion} ${classPath}`);
  const file = join(cacheFolder(), `${program}-${digest.digest('hex').slice(0, 8)}.jsa`);
  // The JVM's remarks on archives would go to standard output.
  const quiet = '-Xlog:disable';
  if (existsSync(file)) return { flags: [quiet, `-XX:SharedArchiveFile=${file}`], exists: true, keep() {} };
  mkdirSync(cacheFolder(), { recursive: true });
  const draft = `${file}-${randomUUID()}`;
  return {
    flags: [quiet, `-XX:ArchiveClassesAtExit=${draft}`],
    exists: false,
    keep() {
      if (existsSync(draft)) renameSync(draft, file);
    },
  };
}
