import { defineConfig } from 'vitest/config';

// Tests import `millrace` by name, as users do, and get the source.
const conditions = ['millrace-source', 'node'];
const cluster = ['**/*.kafka.test.ts'];
const exclude = ['**/node_modules/**', 'dist/**', 'assets/**'];

export default defineConfig({
  ssr: { resolve: { conditions } },
  test: {
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['**/*.test.ts'], exclude: [...exclude, ...cluster], testTimeout: 60_000 },
      },
      {
        extends: true,
        test: {
          name: 'kafka',
          include: cluster,
          exclude,
          globalSetup: 'test/support/shared-broker.ts',
          // Brokers and replicas need the processor to themselves: one file at a time, after the unit tests.
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
