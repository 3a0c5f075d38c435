import { execFile } from 'node:child_process';
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { MillraceError } from '../core/errors.ts';
import { type FetchOptions, mavenClassPath } from './maven.ts';

export const KAFKA_VERSION = '4.4.0';
const OLDEST_JAVA = 17;
const INSTALL_JAVA =
  `Install Java ${OLDEST_JAVA} or later (\`apt install default-jre-headless\`, \`brew install openjdk\`), ` +
  'and put it on the PATH or in JAVA_HOME.';

/** The `java` command, once it is known to be new enough for Kafka. */
export async function findJava(): Promise<string> {
  const { JAVA_HOME } = process.env;
  const java = JAVA_HOME ? resolve(JAVA_HOME, 'bin', 'java') : 'java';
  const { stderr } = await promisify(execFile)(java, ['-version']).catch((cause: unknown) => {
    const where = JAVA_HOME ? `JAVA_HOME (${JAVA_HOME}) has no working bin/java` : 'no working `java` is on the PATH';
    throw new MillraceError('java-missing', `A local Kafka needs Java, and ${where}.`, { next: INSTALL_JAVA, cause });
  });
  // Java 8 calls itself 1.8.
  const major = Number(stderr.match(/version "(?:1\.)?(\d+)/)?.[1]);
  if (major < OLDEST_JAVA) {
    throw new MillraceError('java-too-old', `Kafka does not run on Java ${major} (${java}).`, { next: INSTALL_JAVA });
  }
  return java;
}

/** Kafka's jars: those of `version` if it is given, else those in KAFKA_HOME, else those of the default version. */
export async function kafkaClassPath(version: string | undefined, options: FetchOptions = {}): Promise<string> {
  const { KAFKA_HOME } = process.env;
  if (version !== undefined || !KAFKA_HOME) {
    const kafka = `org.apache.kafka:kafka_2.13:${version ?? KAFKA_VERSION}`;
    return mavenClassPath([kafka, 'org.slf4j:slf4j-simple:1.7.36'], options);
  }
  const libs = resolve(KAFKA_HOME, 'libs');
  const jars = await readdir(libs).catch(() => []);
  if (!jars.some((name) => /kafka_.*\.jar$/.test(name))) {
    throw new MillraceError('kafka-home-invalid', `KAFKA_HOME is set, but ${libs} holds no Kafka broker.`, {
      next: 'Point it at an unpacked binary distribution of Apache Kafka, or unset it to have Maven fetch one.',
    });
  }
  return join(libs, '*');
}
