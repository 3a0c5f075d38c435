import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { waitUntil } from '../../test/support/wait.ts';
import { kafkaClassPath } from './installation.ts';
import { startKafka } from './kafka.ts';
import { mavenClassPath } from './maven.ts';

// A machine that has nothing but the programs which a test writes for it.
let root: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'millrace-machine-'));
  for (const folder of ['bin', 'cache', 'tmp']) mkdirSync(join(root, folder));
  const env = { PATH: join(root, 'bin'), MILLRACE_CACHE: join(root, 'cache'), TMPDIR: join(root, 'tmp') };
  for (const [name, value] of Object.entries({ ...env, JAVA_HOME: '', KAFKA_HOME: '' })) vi.stubEnv(name, value);
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(root, { recursive: true });
});

const install = (name, script) =>
  writeFileSync(join(root, 'bin', name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o755 });
const installJava = (version) => install('java', `echo 'openjdk version "${version}"' >&2; test "$1" = -version`);
const MAKE_JARS = 'mkdir jars; touch jars/kafka_2.13-4.4.0.jar';
const list = (folder) => readdirSync(join(root, folder));
const refusal = (code, advice = '') => ({ code, message: expect.stringContaining(advice) });

describe('startKafka', () => {
  it('says what to install', async () => {
    await expect(startKafka()).rejects.toMatchObject(refusal('java-missing', 'Install Java 17'));
    for (const old of ['1.8.0_402', '11.0.22']) {
      installJava(old);
      await expect(startKafka()).rejects.toMatchObject(refusal('java-too-old', 'Install Java 17'));
    }
    installJava('21');
    await expect(startKafka({ progress() {} })).rejects.toMatchObject(refusal('maven-missing', 'install maven'));
    vi.stubEnv('JAVA_HOME', join(root, 'gone'));
    await expect(startKafka()).rejects.toMatchObject(refusal('java-missing', 'JAVA_HOME ('));
    expect([list('cache'), list('tmp')]).toEqual([[], []]);
  });

  it.each([
    { port: 0 },
    { port: 65_535, brokers: 2 },
    { brokers: 0 },
    { brokers: 1.5 },
    { version: '4</version>' },
    { config: { listeners: 'PLAINTEXT://:9092' } },
  ])('refuses %j', async (options) => {
    installJava('17.0.1');
    await expect(startKafka(options)).rejects.toMatchObject({ code: 'invalid-option' });
  });

  it("quotes a failing broker, frees its folder, and keeps that folder's number of brokers", async () => {
    installJava('17.0.1');
    install('mvn', MAKE_JARS);
    const options = { dir: join(root, 'data'), progress() {} };
    await expect(startKafka(options)).rejects.toMatchObject(refusal('kafka-failed', 'openjdk version'));
    await expect(startKafka({ ...options, brokers: 3 })).rejects.toMatchObject(refusal('folder-mismatch'));
    await expect(startKafka({ dir: join(root, 'bin/java') })).rejects.toMatchObject(refusal('folder-unusable'));
    expect(list('tmp')).toEqual([]);
  });
});

describe("Kafka's jars", () => {
  it('come from KAFKA_HOME without Maven, unless a version is asked for', async () => {
    vi.stubEnv('KAFKA_HOME', root);
    await expect(kafkaClassPath(undefined)).rejects.toMatchObject(refusal('kafka-home-invalid'));
    mkdirSync(join(root, 'libs'));
    writeFileSync(join(root, 'libs/kafka_2.13-4.1.0.jar'), '');
    expect(await kafkaClassPath(undefined)).toBe(join(root, 'libs/*'));
    await expect(kafkaClassPath('3.6.2')).rejects.toMatchObject({ code: 'maven-missing' });
  });

  it('end up in the cache once, however many ask at the same time', async () => {
    install('mvn', MAKE_JARS);
    const progress = vi.fn();
    const paths = await Promise.all([1, 2, 3].map(() => mavenClassPath(['g:a:1'], { progress })));
    expect([new Set(paths).size, list('cache').length]).toEqual([1, 1]);
    expect(readdirSync(dirname(paths[0]))).toEqual(['kafka_2.13-4.4.0.jar']);
    expect(progress).toHaveBeenCalledWith(expect.stringContaining('Downloading g:a:1'));
    install('mvn', 'exit 1');
    expect(await mavenClassPath(['g:a:1'])).toBe(paths[0]);
  });

  it('are not taken from a download that failed or was interrupted', async () => {
    install('mvn', `${MAKE_JARS}; echo '[ERROR] No such artifact'; exit 1`);
    await expect(mavenClassPath(['g:a:1'])).rejects.toMatchObject(refusal('download-failed', 'No such artifact'));
    install('mvn', `${MAKE_JARS}; touch ${root}/tmp/begun; exec sleep 600`);
    const interruption = new AbortController();
    const download = mavenClassPath(['g:a:1'], { signal: interruption.signal });
    await waitUntil('the download to begin', () => list('tmp').length > 0);
    interruption.abort();
    await expect(download).rejects.toMatchObject({ name: 'AbortError' });
    expect(list('cache')).toEqual([]);
  });
});
