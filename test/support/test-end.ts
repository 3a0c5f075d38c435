import { AsyncLocalStorage } from 'node:async_hooks';
import { onTestFinished as onLastStartedFinished, type TestContext } from 'vitest';

/** Set by `each-file.ts`. */
export const currentTest = new AsyncLocalStorage<TestContext>();

/** For rigs that concurrent tests use. Vitest's own function knows only the test that started last. */
export function onTestFinished(cleanUp: () => unknown): void {
  const register = currentTest.getStore()?.onTestFinished ?? onLastStartedFinished;
  register(async () => void (await cleanUp()));
}
