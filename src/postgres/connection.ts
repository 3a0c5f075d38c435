import type { Pool, PoolClient, QueryResult } from 'pg';
import { messageOf } from '../core/errors.ts';
import { Unavailable } from '../core/verdicts.ts';

/**
 * SQLSTATEs with which the server says that it cannot serve anyone: connection trouble, a full disk, too many
 * connections, shutting down or starting up, an I/O error, and a standby where the primary used to be.
 */
const OUTAGE = /^(08(?!P01)|53100|53300|57P0|58030|25006)/;

export function sqlStateOf(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}

export function saysOutage(error: unknown): boolean {
  return OUTAGE.test(sqlStateOf(error) ?? '');
}

export function unavailable(cause: unknown): Unavailable {
  // A host name with two addresses fails as an AggregateError, which has no message of its own.
  const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  return new Unavailable(`PostgreSQL is unavailable: ${reason}`, { cause });
}

/**
 * Whether something other than PostgreSQL answers this pool. The server names its process when a connection is made,
 * and a pooler, which has no one process to name, makes up a number. Whether it keeps sessions apart cannot be told.
 */
export async function isBehindPooler(pool: Pool): Promise<boolean> {
  const connection = await Connection.from(pool);
  try {
    const { processID } = connection.client as { processID?: number | null };
    const { rows } = await connection.query('select pg_backend_pid() as pid');
    connection.release();
    return typeof processID === 'number' && processID !== Number(rows[0].pid);
  } catch (error) {
    connection.destroy();
    throw unavailable(error);
  }
}

/** A connection borrowed from a pool. */
export class Connection {
  readonly client: PoolClient;
  /** Why it broke, if it has. */
  loss: Error | undefined;
  #isReturned = false;

  private constructor(client: PoolClient) {
    this.client = client;
    // The pool listens only to idle connections, and an error that nobody listens to ends the process.
    client.on('error', this.#lose);
  }

  /** Whatever keeps a connection from being made, a wrong password included, is no message's fault. */
  static async from(pool: Pool): Promise<Connection> {
    try {
      return new Connection(await pool.connect());
    } catch (error) {
      throw unavailable(error);
    }
  }

  get isReturned(): boolean {
    return this.#isReturned;
  }

  query(text: string, values?: unknown[]): Promise<QueryResult> {
    return this.client.query(text, values);
  }

  release(): void {
    if (this.#isReturned) return;
    this.#isReturned = true;
    this.client.off('error', this.#lose).release();
  }

  /** Closes it, which ends its transaction, its locks and its settings. A query under way rejects. */
  destroy(): void {
    if (this.#isReturned) return;
    this.#isReturned = true;
    this.client.release(true);
  }

  readonly #lose = (error: Error): void => {
    this.loss ??= error;
  };
}
