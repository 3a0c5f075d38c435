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
  const { changes } = await applyCatalog(catalog, { env: 'dev', bootstrap }).catch(explainSecured);
  say(`Applied the catalog to ${bootstrap}: ${changes} changes.`);
  return bootstrap;
}

/** Whether this machine lacks a program that a local Kafka needs. */
export function lacksKafka(error: unknown): error is MillraceError {
  return error instanceof MillraceError && ['java-missing', 'java-too-old', 'maven-missing'].includes(error.code);
}

/** The library's advice is to turn TLS or SASL on, for which the examples have no flag. */
function explainSecured(error: unknown): never {
  if (!(error instanceof MillraceError) || !['tls-required', 'sasl-required'].includes(error.code)) throw error;
  throw new MillraceError(error.code, error.message.replace(` ${error.next}`, ''), {
    next: 'The examples need a plaintext port with no login. Name one, or leave out --bootstrap for a local Kafka. docs/deployment.md covers secured clusters.',
  });
}

async function startLocal(run: Run, options: KafkaOptions): Promise<string> {
  const kafka = await startKafka({ progress: say, ...options });
  run.defer(() => kafka.stop());
  say('Started Apache Kafka.');
  return kafka.bootstrap;
}
