import { randomBytes } from 'node:crypto';
import { startPostgres } from 'millrace/testing';
import pg from 'pg';
import { say } from './report.ts';
import type { Run } from './run.ts';

export interface Database {
  readonly url: string;
  readonly pool: pg.Pool;
  rows<Row = Record<string, unknown>>(sql: string, ...values: unknown[]): Promise<Row[]>;
}

/** An empty database for each name, on the server in DATABASE_URL or a throw-away one. They go when the run ends. */
export async function prepareDatabases<Name extends string>(
  run: Run,
  names: readonly Name[],
): Promise<Record<Name, Database>> {
  const server = await startPostgres();
  run.defer(() => server.stop());
  const admin = new pg.Pool({ connectionString: server.url, max: 1 });
  run.defer(() => admin.end());
  const databases = {} as Record<Name, Database>;
  for (const name of names) {
    const url = new URL(server.url);
    const unique = `${name}_${randomBytes(4).toString('hex')}`;
    url.pathname = unique;
    await admin.query(`create database ${unique}`);
    const pool = new pg.Pool({ connectionString: url.href }).on('error', () => {});
    run.defer(() => pool.end().then(() => admin.query(`drop database ${unique} with (force)`)));
    databases[name] = { url: url.href, pool, rows: async (sql, ...values) => (await pool.query(sql, values)).rows };
  }
  say(`Created PostgreSQL databases for ${names.join(', ')}.`);
  return databases;
}
