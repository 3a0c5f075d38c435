import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rename, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { QUICK_JVM } from '../../src/local/cluster.ts';
import { findJava, KAFKA_VERSION, kafkaClassPath } from '../../src/local/installation.ts';
import { cacheFolder } from '../../src/local/maven.ts';
import { classArchive } from './class-archive.ts';

const SOURCES = ['Witness.java', 'Inspector.java'].map((name) => fileURLToPath(new URL(name, import.meta.url)));

type Data = string | Buffer | null;
/** Settings of Kafka's Java client, by their own names. */
type Settings = Readonly<Record<string, string | number | boolean>>;

export interface RecordToWrite {
  readonly topic: string;
  readonly partition?: number;
  readonly timestamp?: number;
  readonly key?: Data;
  readonly value: Data;
  readonly headers?: readonly (readonly [string, Data])[] | Readonly<Record<string, Data>>;
}

export interface WriteOptions {
  readonly codec?: 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';
  /** With one, `commit` and `abort` among the records end a transaction, and the last is committed. */
  readonly transactionalId?: string;
  readonly config?: Settings;
}

export interface ReadOptions {
  /** Also the records of aborted and open transactions. */
  readonly uncommitted?: boolean;
  /** Stop at a transaction that is still open. The default waits for its end, so that nothing earlier is missed. */
  readonly stopAtOpen?: boolean;
  readonly config?: Settings;
}

export interface WitnessedRecord {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly (readonly [string, Buffer | null])[];
}

/** Writes with Kafka's Java producer, and resolves once all is stored. An async iterable can set the pace. */
export async function javaWrite(
  bootstrap: string,
  records: Iterable<RecordToWrite | 'commit' | 'abort'> | AsyncIterable<RecordToWrite | 'commit' | 'abort'>,
  { codec = 'none', transactionalId, config }: WriteOptions = {},
): Promise<void> {
  const settings = { 'compression.type': codec, 'transactional.id': transactionalId, 'batch.size': 131_072, ...config };
  const { child, ended } = await launch('write', bootstrap, settings);
  async function* lines() {
    for await (const record of records) yield `${JSON.stringify(typeof record === 'string' ? record : wire(record))}\n`;
  }
  const [written] = await Promise.allSettled([pipeline(lines, child.stdin), ended]);
  // If the witness failed, its reason says more than the broken pipe.
  await ended;
  if (written.status === 'rejected') throw written.reason;
}

/** Everything in the topics, as Kafka's Java consumer sees it: `read_committed` unless asked otherwise. */
export async function javaRead(
  bootstrap: string,
  topics: string | readonly string[],
  options?: ReadOptions,
): Promise<WitnessedRecord[]> {
  const records: WitnessedRecord[] = [];
  const { finish } = await javaFollow(bootstrap, [topics].flat(), (record) => records.push(record), options);
  await finish();
  return records;
}

/** Reads from the beginning and keeps up. `finish` reads to the end as of then, and stops. */
export async function javaFollow(
  bootstrap: string,
  topics: readonly string[],
  onRecord: (record: WitnessedRecord) => void,
  { uncommitted, stopAtOpen, config }: ReadOptions = {},
): Promise<{ finish(): Promise<void>; kill(): void }> {
  const settings = {
    'isolation.level': uncommitted ? 'read_uncommitted' : 'read_committed',
    'auto.offset.reset': 'earliest',
    'allow.auto.create.topics': false,
    'fetch.max.wait.ms': 100,
    'max.poll.records': 10_000,
    ...config,
  };
  const { child, ended } = await launch('read', bootstrap, settings, [stopAtOpen ? 'stable' : 'all', ...topics]);
  ended.catch(() => {});
  createInterface({ input: child.stdout }).on('line', (line) => onRecord(unwire(JSON.parse(line))));
  return {
    finish() {
      child.stdin.end();
      return ended;
    },
    kill: () => child.kill('SIGKILL'),
  };
}

/** The text of a record's last header of that name. */
export function headerOf(record: WitnessedRecord, name: string): string | undefined {
  return record.headers.findLast((header) => header[0] === name)?.[1]?.toString();
}

const encode = (data: Data | undefined) => (data == null ? null : Buffer.from(data).toString('base64'));
const decode = (base64: string | null) => (base64 === null ? null : Buffer.from(base64, 'base64'));

export function unwire(record): WitnessedRecord {
  record.key = decode(record.key);
  record.value = decode(record.value);
  for (const header of record.headers) header[1] = decode(header[1]);
  return record;
}

export function wire({ key, value, headers = [], ...place }: RecordToWrite) {
  const pairs = Array.isArray(headers) ? headers : Object.entries(headers);
  return {
    ...place,
    key: encode(key),
    value: encode(value),
    headers: pairs.map(([name, data]) => [name, encode(data)]),
  };
}

let compiled: Promise<{ java: string; classPath: string }> | undefined;

export async function launch(command: string, bootstrap: string, settings: object, args: readonly string[] = []) {
  compiled ??= compile();
  const { java, classPath } = await compiled;
  const archive = await classArchive(`witness-${command}`, classPath);
  const jvm = [...QUICK_JVM, ...archive.flags, '-XX:-UsePerfData', '-cp', classPath];
  jvm.push('-Dorg.slf4j.simpleLogger.defaultLogLevel=error');
  const all = JSON.stringify({ 'bootstrap.servers': bootstrap, 'enable.metrics.push': false, ...settings });
  const child = spawn(java, [...jvm, 'Witness', command, all, ...args]);
  child.stdin.on('error', () => {});
  const ended = Promise.all([once(child, 'close'), text(child.stderr)]).then(([[code], stderr]) => {
    if (code !== 0) throw new Error(`The Java witness could not ${command}: ${stderr}`);
    archive.keep();
  });
  return { child, ended };
}

/** The broker's jars include the client and a JSON library, so the witness needs no download of its own. */
async function compile() {
  const [java, jars] = await Promise.all([findJava(), kafkaClassPath(KAFKA_VERSION)]);
  const digest = createHash('sha256')
    .update(Buffer.concat(await Promise.all(SOURCES.map((source) => readFile(source)))))
    .digest('hex');
  const folder = join(cacheFolder(), `witness-jar-${digest.slice(0, 8)}`);
  if (!existsSync(folder)) {
    const staging = await mkdtemp(`${folder}-`);
    try {
      await promisify(execFile)(`${java}c`, ['--release', '17', '-proc:none', '-cp', jars, '-d', staging, ...SOURCES]);
      // A class archive takes classes from jars only.
      await promisify(execFile)(java.replace(/java$/, 'jar'), ['cf', 'witness.jar', '.'], { cwd: staging });
      await rename(staging, folder);
    } catch (error) {
      await rm(staging, { recursive: true });
      if (!existsSync(folder)) throw error;
    }
  }
  return { java, classPath: [join(folder, 'witness.jar'), jars].join(delimiter) };
}
