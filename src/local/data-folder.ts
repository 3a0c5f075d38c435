import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MillraceError, messageOf } from '../core/errors.ts';
import type { Guard } from './guard.ts';

/** Takes a folder for one cluster until the guard is released, and gives the id of the cluster that lives there. */
export async function claimFolder(dir: string, brokers: number, guard: Guard): Promise<string> {
  try {
    await mkdir(dir, { recursive: true });
    await lock(dir, guard);
    return await clusterIdOf(dir, brokers);
  } catch (cause) {
    if (cause instanceof MillraceError) throw cause;
    throw new MillraceError('folder-unusable', `Kafka cannot keep its data in ${dir}: ${messageOf(cause)}.`, {
      next: 'Choose another folder.',
      cause,
    });
  }
}

/** Kafka's own lock comes too late: a second node opens the first one's metadata log before it looks. */
async function lock(dir: string, guard: Guard): Promise<void> {
  const file = join(dir, 'millrace.lock');
  const holder = Number(await readFile(file, 'utf8').catch(() => ''));
  if (holder > 0 && !isRunning(holder)) await rm(file, { force: true });
  await writeFile(file, String(guard.pid), { flag: 'wx' }).catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'EEXIST') throw cause;
    throw new MillraceError('folder-in-use', `Another local Kafka is using ${dir}.`, {
      next: `Stop it, or choose another folder. If none is running, delete ${file}.`,
    });
  });
  guard.removeLater(file);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

async function clusterIdOf(dir: string, brokers: number): Promise<string> {
  const file = join(dir, 'millrace-cluster.json');
  if (!existsSync(file)) {
    // Kafka's tools would take an id that starts with a hyphen for a flag.
    const clusterId = randomBytes(16).toString('base64url').replace(/^-/, 'A');
    await writeFile(file, `${JSON.stringify({ version: 1, clusterId, brokers })}\n`);
  }
  const stored: { clusterId: string; brokers: number } = JSON.parse(await readFile(file, 'utf8'));
  if (stored.brokers !== brokers) {
    throw new MillraceError('folder-mismatch', `${dir} holds a cluster of ${stored.brokers}, not of ${brokers}.`, {
      next: 'Ask for that many brokers, or choose another folder.',
    });
  }
  return stored.clusterId;
}
