import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, test } from 'vitest';

const FIXTURE = fileURLToPath(new URL('./run.fixture.ts', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'millrace-run-'));
afterAll(() => rmSync(folder, { recursive: true }));

function isAlive(pid) {
  try {
    process.kill(pid, 0);
    // In a container, an orphan that has ended may stay a zombie, because nothing collects it.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

test.concurrent.for([
  ['success', 0, /^$/],
  ['a failed check', 1, /is not: All is well/],
  ["the child's death", 1, /worker ended \(SIGKILL\)/],
  ['SIGINT', 130, /^$/],
  ['SIGKILL', 'SIGKILL', /^$/],
])('a run that ends by %s exits with %s, and leaves no process', async ([ending, status, complaint], { expect }) => {
  const args = ['--conditions=millrace-source', '--import', 'tsx', FIXTURE, ending, join(folder, ending)];
  const { error, stdout, stderr } = await new Promise((resolve) => {
    execFile(process.execPath, args, (error, stdout, stderr) => resolve({ error, stdout, stderr }));
  });
  expect(error?.signal ?? error?.code ?? 0).toBe(status);
  expect(stderr).toMatch(complaint);
  const pid = Number.parseInt(stdout, 10);
  expect(pid).toBeGreaterThan(0);
  await expect.poll(() => isAlive(pid), { timeout: 20_000 }).toBe(false);
});
