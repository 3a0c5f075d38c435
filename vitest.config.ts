import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// Tests import `millrace` by name, as users do, and get the source.
const ssr = { resolve: { conditions: ['millrace-source', 'node'] } };
const cluster = ['**/*.kafka.test.ts'];
const exclude = ['**/node_modules/**', 'dist/**', 'assets/**'];
// Files share a process, since loading the client library takes a second.
const sharedProcess = { isolate: false, setupFiles: 'test/support/each-file.ts' };

export default defineConfig({
  ssr,
  test: {
    globalSetup: 'test/support/shared-build.ts',
    projects: [
      {
        ssr,
        test: {
          name: 'unit',
          include: ['**/*.test.ts'],
          exclude: [...exclude, ...cluster],
          ...sharedProcess,
          // The default leaves one core idle, which is half of a small machine.
          maxWorkers: availableParallelism(),
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        ssr,
        test: {
          name: 'kafka',
          include: cluster,
          exclude,
          globalSetup: 'test/support/shared-broker.ts',
          ...sharedProcess,
          // Brokers and replicas need the processor to themselves: one file at a time, after the unit tests.
          fileParallelism: false,
          // Within a file, concurrent tests mostly wait.
          maxConcurrency: 12,
          sequence: { groupOrder: 1 },
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
