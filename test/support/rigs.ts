import { randomBytes } from 'node:crypto';
import { inject } from 'vitest';

export { runCli, spawnCli, spawnSource } from './processes.ts';
export { programAvailable } from './programs.ts';
export { createTopics } from './topics.ts';
export { waitUntil } from './wait.ts';

/** The broker that all `*.kafka.test.ts` share. */
export function sharedBootstrap(): string {
  return inject('bootstrap');
}

/** Valid as a topic, a group, an environment, or any other segment of a name. */
export function uniqueName(prefix = 't'): string {
  return `${prefix}-${randomBytes(5).toString('hex')}`;
}
