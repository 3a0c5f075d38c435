import { expect, test } from 'vitest';
import { runCli } from '../../../test/support/processes.ts';

test('beyond loopback, a missing token ends the command before it reads or serves anything', async () => {
  const args = ['console', '--allow-host', 'ops.example.test', '--catalog', 'absent.yaml'];
  const { code, stderr } = await runCli(args, { env: { MILLRACE_CONSOLE_TOKEN: ' ' } });
  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: At ops\.example\.test .*MILLRACE_CONSOLE_TOKEN.* \[token-required\]\n$/);
});
