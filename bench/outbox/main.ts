// `npm run bench:outbox [-- ROWS…]`: how fast the relay empties a backlog, against how fast the database fills one.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpus } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { applyCatalog, connect, type System } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import { startKafka, startPostgres } from 'millrace/testing';
import pg from 'pg';
import { catalogFor, EVENT } from './catalog.ts';
import { ACCOUNTS, fill } from './fill.ts';
import type { Relayed } from './relay.ts';

const LEAST_RATIO = 0.5;
const MOST_GROWTH = 1.25;
const WARM_UP = 30_000;
const ROUNDS = 3;

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [50_000, 250_000];
if (!sizes.every((rows) => rows > 0 && rows % ACCOUNTS === 0)) {
  console.error('Give each backlog as a number of rows, in whole thousands.');
  process.exit(1);
}

const [kafka, postgres] = await Promise.all([startKafka(), startPostgres({ config: { fsync: 'on' } })]);
const pool = new pg.Pool({ connectionString: postgres.url });
try {
  const { server_version } = (await pool.query('show server_version')).rows[0];
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}, PostgreSQL ${server_version}`);
  await measure(WARM_UP);
  const results = [];
  for (const rows of sizes.toSorted((a, b) => a - b)) results.push(await medianRound(rows));
  console.table(results);
  const ratio = results.at(-1)?.ratio ?? 0;
  const growth = (results.at(-1)?.['peak MiB'] ?? 0) / (results[0]?.['peak MiB'] ?? 1);
  console.log(`The largest backlog is relayed at ${ratio} × the speed of inserting; the target is ${LEAST_RATIO}.`);
  console.log(
    `The largest backlog takes ${growth.toFixed(2)} × the memory of the smallest; the limit is ${MOST_GROWTH}.`,
  );
  if (ratio < LEAST_RATIO || growth > MOST_GROWTH) process.exitCode = 1;
} finally {
  await pool.end();
  await Promise.all([kafka.stop(), postgres.stop()]);
}

async function medianRound(rows: number): ReturnType<typeof measure> {
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await measure(rows));
  console.error(`Ratios at ${rows} rows: ${rounds.map(({ ratio }) => ratio).join(', ')}`);
  return rounds.sort((a, b) => a.ratio - b.ratio)[ROUNDS >> 1] as Awaited<ReturnType<typeof measure>>;
}

async function measure(rows: number) {
  const env = `b${randomBytes(4).toString('hex')}`;
  const [catalog, options, schema] = [catalogFor(env), { env, bootstrap: kafka.bootstrap }, `bench_${env}`];
  await applyCatalog(catalog, options);
  const system = await connect(catalog, options);
  try {
    const inserting = await fill(await withPostgres(system.service('writer'), pool, { schema }), pool, schema, rows);
    const relay = [
      ...process.execArgv,
      fileURLToPath(new URL('relay.ts', import.meta.url)),
      env,
      kafka.bootstrap,
      schema,
    ];
    const environment = { ...process.env, DATABASE_URL: postgres.url };
    const { stdout } = await promisify(execFile)(process.execPath, relay, { env: environment });
    const { seconds, peakMemory }: Relayed = JSON.parse(stdout);
    await expectEachOnceInOrder(system, rows);
    return {
      backlog: rows,
      'inserted/s': Math.round(rows / inserting),
      'relayed/s': Math.round(rows / seconds),
      ratio: Number((inserting / seconds).toFixed(2)),
      'peak MiB': Math.round(peakMemory / 2 ** 20),
    };
  } finally {
    await system.close();
    await pool.query(`drop schema if exists ${schema} cascade`);
  }
}

async function expectEachOnceInOrder(system: System, rows: number): Promise<void> {
  const last = new Map<string, number>();
  let [read, misplaced] = [0, 0];
  const reader = system.client('reader').on(EVENT, ({ account, n }) => {
    if (n !== (last.get(account) ?? (n % ACCOUNTS) - ACCOUNTS) + ACCOUNTS) misplaced++;
    last.set(account, n);
    read++;
  });
  await reader.start();
  for (let idle = 0; read < rows && idle < 300; ) {
    const before = read;
    await delay(100);
    idle = read > before ? 0 : idle + 1;
  }
  if (read !== rows || misplaced > 0) throw new Error(`Of ${rows} rows, ${read} arrived, ${misplaced} out of place.`);
}
