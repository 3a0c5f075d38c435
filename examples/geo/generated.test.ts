import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const MILLRACE = ['--conditions=millrace-source', '--import', 'tsx', path('../../src/cli/main.ts')];

test.concurrent.each(['millrace.yaml', 'billing/millrace.yaml'])(
  'what is generated from %s is not stale',
  async (file) => {
    const check = promisify(execFile)(process.execPath, [...MILLRACE, 'generate', '--check', '--catalog', path(file)]);
    await expect(check).resolves.toBeDefined();
  },
);
