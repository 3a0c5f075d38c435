// Relays one backlog in a process of its own, so that the memory measured is the relay's.
import { setTimeout as delay } from 'node:timers/promises';
import { connect } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import pg from 'pg';
import { catalogFor } from './catalog.ts';

export interface Relayed {
  readonly seconds: number;
  /** Bytes. */
  readonly peakMemory: number;
}

const [env = '', bootstrap, schema] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const system = await connect(catalogFor(env), { env, bootstrap });
const writer = system.service('writer');
await withPostgres(writer, pool, { schema });
const [last] = (await pool.query(`select service, id from ${schema}.outbox order by service desc, id desc limit 1`))
  .rows;
const lastRow = {
  text: `select from ${schema}.outbox where service = $1 and id = $2`,
  values: [last.service, last.id],
};

const began = performance.now();
await writer.start();
while ((await pool.query(lastRow)).rowCount) await delay(20);
const seconds = (performance.now() - began) / 1000;

await system.close();
await pool.end();
console.log(JSON.stringify({ seconds, peakMemory: process.resourceUsage().maxRSS * 1024 } satisfies Relayed));
