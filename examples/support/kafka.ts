import { applyCatalog, type Catalog, MillraceError } from 'millrace';
import { type KafkaOptions, startKafka } from 'millrace/testing';
import { say } from './report.ts';
import type { Run } from './run.ts';

/**
 * Starts a local Kafka, unless the run was given a cluster, and creates the catalog's topics for `dev` on it.
 * Resolves with the bootstrap address.
 */
export async function prepareKafka(run: Run, catalog: Catalog, options: KafkaOptions = {}): Promise<string> {
  const bootstrap = run.options.bootstrap ?? (await startLocal(run, options));
  const { changes } = await applyCatalog(catalog, { env: 'dev', bootstrap });
  say(`Applied the catalog to ${bootstrap}: ${changes} changes.`);
  return bootstrap;
}

/** Whether this machine lacks a program that a local Kafka needs. */
export function lacksKafka(error: unknown): error is MillraceError {
  return error instanceof MillraceError && ['java-missing', 'java-too-old', 'maven-missing'].includes(error.code);
}

async function startLocal(run: Run, options: KafkaOptions): Promise<string> {
  const kafka = await startKafka({ progress: say, ...options });
  run.defer(() => kafka.stop());
  say('Started Apache Kafka.');
  return kafka.bootstrap;
}
