import type { TestProject } from 'vitest/node';
import { startKafka } from '../../src/local/kafka.ts';

declare module 'vitest' {
  export interface ProvidedContext {
    bootstrap: string;
  }
}

/** One broker for every `*.kafka.test.ts`, or the one in MILLRACE_TEST_BOOTSTRAP. */
export default async function setup(project: TestProject) {
  const given = process.env.MILLRACE_TEST_BOOTSTRAP;
  const kafka = given ? undefined : await startKafka();
  project.provide('bootstrap', kafka?.bootstrap ?? String(given));
  return () => kafka?.stop();
}
