import { spawnSync } from 'node:child_process';

/** For `describe.skipIf(!programAvailable('go', ['version']))`. It says why tests are skipped, and throws in CI. */
export function programAvailable(program: string, args: readonly string[] = ['--version']): boolean {
  if (spawnSync(program, args, { stdio: 'ignore' }).status === 0) return true;
  if (process.env.CI) throw new Error(`\`${program}\` is not installed, and CI may not skip the tests that need it.`);
  process.stderr.write(`Skipping the tests that need \`${program}\`: it is not installed.\n`);
  return false;
}
