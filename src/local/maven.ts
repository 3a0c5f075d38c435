import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { MillraceError, messageOf } from '../core/errors.ts';
import { Guard } from './guard.ts';

export interface FetchOptions {
  readonly progress?: ((message: string) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

const COORDINATES = /^[\w.-]+:[\w.-]+:[\w.-]+$/;
const PROGRESS_INTERVAL = 5_000;

/** `MILLRACE_CACHE`, or millrace's part of the user's cache folder. */
export function cacheFolder(): string {
  const { MILLRACE_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (MILLRACE_CACHE) return resolve(MILLRACE_CACHE);
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return resolve(XDG_CACHE_HOME || LOCALAPPDATA || usual, 'millrace');
}

/**
 * A Java class path with these `group:artifact:version`s and all that they need at run time. Maven fetches them once,
 * so the user's mirror and proxy settings apply.
 */
export async function mavenClassPath(artifacts: readonly string[], options: FetchOptions = {}): Promise<string> {
  const malformed = artifacts.find((artifact) => !COORDINATES.test(artifact));
  if (malformed !== undefined) {
    throw new MillraceError('invalid-option', `"${malformed}" does not name a Maven artifact and its version.`);
  }
  const name = artifacts[0]?.split(':').slice(1).join('-');
  const digest = createHash('sha256').update(artifacts.join(' ')).digest('hex').slice(0, 8);
  const folder = join(cacheFolder(), `${name}-${digest}`);
  if (!existsSync(folder)) await download(artifacts, folder, options);
  return join(folder, '*');
}

/** The folder appears in one rename, so nobody sees half a download, and of two at once the first to finish stays. */
async function download(artifacts: readonly string[], folder: string, { progress, signal }: FetchOptions) {
  const staging = await stagingFolder();
  const guard = new Guard();
  guard.removeLater(staging);
  const started = Date.now();
  const elapsed = (): string => `${Math.round((Date.now() - started) / 1000)} s`;
  const ticker = setInterval(() => progress?.(`Still downloading (${elapsed()})`), PROGRESS_INTERVAL);
  try {
    await writeFile(join(staging, 'pom.xml'), pomOf(artifacts));
    progress?.(`Downloading ${artifacts[0]} with Maven, once, into ${folder}`);
    const args = ['-B', '-q', 'dependency:copy-dependencies', '-DincludeScope=runtime', '-DoutputDirectory=jars'];
    // Two groups may use one artifact name.
    args.push('-Dmdep.prependGroupId=true');
    const { ok, output } = await guard
      .run('mvn', args, { cwd: staging, signal, shell: process.platform === 'win32' })
      .catch((cause: NodeJS.ErrnoException) => {
        throw cause.code === 'ENOENT' ? mavenMissing(cause) : cause;
      });
    if (!ok) {
      const reason = output.match(/\[ERROR\] (.*)/)?.[1] ?? output.trim();
      throw new MillraceError('download-failed', `Maven could not fetch ${artifacts[0]}: ${reason}`, {
        next: 'Check the version, the network, and the mirror and proxy in ~/.m2/settings.xml.',
      });
    }
    await rename(join(staging, 'jars'), folder).catch((error: unknown) => {
      if (!existsSync(folder)) throw error;
    });
    progress?.(`Downloaded in ${elapsed()}`);
  } finally {
    clearInterval(ticker);
    await guard.release();
  }
}

async function stagingFolder(): Promise<string> {
  try {
    await mkdir(cacheFolder(), { recursive: true });
    return await mkdtemp(join(cacheFolder(), 'download-'));
  } catch (cause) {
    throw new MillraceError('cache-unusable', `The cache folder cannot be written: ${messageOf(cause)}.`, {
      next: 'Set MILLRACE_CACHE to a folder that can.',
      cause,
    });
  }
}

function mavenMissing(cause: unknown): MillraceError {
  return new MillraceError('maven-missing', 'Maven fetches Apache Kafka on first use, and `mvn` is not on the PATH.', {
    next: 'Install it (`apt install maven`, `brew install maven`), or set KAFKA_HOME to an unpacked Kafka distribution.',
    cause,
  });
}

function pomOf(artifacts: readonly string[]): string {
  const element = (coordinates: string): string => {
    const [group, artifact, version] = coordinates.split(':');
    return `<groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version>`;
  };
  const dependencies = artifacts.map((artifact) => `<dependency>${element(artifact)}</dependency>`).join('');
  return `<project><modelVersion>4.0.0</modelVersion>${element('millrace:download:0')}<packaging>pom</packaging>
    <dependencies>${dependencies}</dependencies></project>`;
}
