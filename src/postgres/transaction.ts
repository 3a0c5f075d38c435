import type { Pool } from 'pg';
import { MillraceError, messageOf } from '../core/errors.ts';
import type { Database } from './api.ts';
import { Connection, saysOutage, sqlStateOf, unavailable } from './connection.ts';

export interface TransactionOptions {
  /** Aborting it rolls back at once, even if the work never returns. */
  readonly signal?: AbortSignal | undefined;
  /** Milliseconds of silence after which the server rolls back, so that a frozen process gives up its locks. */
  readonly idleLimit?: number | undefined;
  /** Overrides the session's default isolation level. */
  readonly readsCommitted?: boolean | undefined;
  /** Whether doing the same again is harmless, so that an unanswered commit is an outage like any other. */
  readonly isRepeatable: boolean;
}

const ENDS_TRANSACTION =
  /^\s*(begin|start\s+transaction|commit|end|abort|prepare\s+transaction|rollback(?!\s+((work|transaction)\s+)?to\b))\b/i;
/** The server ended the session because of this transaction: it was idle, or it ran past `transaction_timeout`. */
const TOOK_TOO_LONG = /^25P0[34]$/;
const LONGEST_SETTING = 2 ** 31 - 1;

/** Runs `work` in one transaction. It rejects with `Unavailable` if the database is to blame. */
export async function inTransaction<Value>(
  pool: Pool,
  work: (db: Database) => Promise<Value>,
  options: TransactionOptions,
): Promise<Value> {
  const { signal, isRepeatable } = options;
  const connection = await Connection.from(pool);
  const abandon = (): void => connection.destroy();
  let stage: 'working' | 'committing' | 'ended' = 'working';
  const db = confine(connection, () => stage === 'working' && !connection.isReturned);
  try {
    signal?.throwIfAborted();
    signal?.addEventListener('abort', abandon);
    await connection.query(beginning(options));
    const value = await work(db.handle);
    if (connection.loss) throw connection.loss;
    stage = 'committing';
    const { command } = await connection.query('commit');
    stage = 'ended';
    // The server answers a commit with ROLLBACK, and no error, if a statement failed and the error was swallowed.
    if (command !== 'COMMIT') throw swallowed(db.lastError());
    return value;
  } catch (error) {
    const wasCommitting = stage === 'committing';
    stage = 'ended';
    // An error's text or class cannot tell whether the connection is gone; trying it can.
    const isAlive = await connection.query('rollback').then(Boolean, () => false);
    const cause = db.lastError() ?? connection.loss ?? error;
    // A commit that `query_timeout` gave up on goes on in the server, and the rollback merely comes after it.
    const mayHaveCommitted = wasCommitting && (!isAlive || sqlStateOf(error) === undefined);
    if (isAlive && !mayHaveCommitted && !saysOutage(cause) && !(wasCommitting && saysOutage(error))) throw error;
    connection.destroy();
    if (mayHaveCommitted && !isRepeatable) throw outcomeUnknown(error);
    const overrun = [connection.loss, db.lastError()].find((one) => TOOK_TOO_LONG.test(sqlStateOf(one) ?? ''));
    throw overrun ?? unavailable(wasCommitting ? error : cause);
  } finally {
    signal?.removeEventListener('abort', abandon);
    connection.release();
  }
}

/** A `query` that cannot end the transaction, nor outlive it and land in the connection's next one. */
function confine(connection: Connection, isOpen: () => boolean) {
  let lastError: unknown;
  const remember = (error: unknown): void => {
    if (sqlStateOf(error) !== '25P02' && !saysOutage(lastError)) lastError = error;
  };
  const query = (...args: unknown[]): unknown => {
    const text = typeof args[0] === 'string' ? args[0] : (args[0] as { text?: string } | undefined)?.text;
    if (!isOpen()) throw ended();
    if (ENDS_TRANSACTION.test(text ?? '')) throw notYours();
    const result: unknown = Reflect.apply(connection.client.query, connection.client, args);
    if (result instanceof Promise) result.catch(remember);
    return result;
  };
  return { handle: { query } as Database, lastError: () => lastError };
}

/** One round trip. */
function beginning({ readsCommitted, idleLimit }: TransactionOptions): string {
  const begin = readsCommitted ? 'begin isolation level read committed' : 'begin';
  return [begin, commitDurably('transaction'), ...(idleLimit ? [limitIdling(idleLimit)] : [])].join('; ');
}

/** Kafka is told that the work is done, so a crash must not undo the commit. Any stronger setting is kept. */
export function commitDurably(scope: 'transaction' | 'session'): string {
  const name = 'synchronous_commit';
  return `select set_config('${name}', 'on', ${scope === 'transaction'}) where current_setting('${name}') = 'off'`;
}

function limitIdling(milliseconds: number): string {
  const [name, limit] = ['idle_in_transaction_session_timeout', Math.min(Math.ceil(milliseconds), LONGEST_SETTING)];
  return `select set_config('${name}', '${limit}', true) where current_setting('${name}') = '0'`;
}

function ended(): MillraceError {
  return new MillraceError('transaction-ended', 'This transaction has ended, so the query was not run.', {
    next: 'Await every query before returning, and stop when ctx.signal aborts.',
  });
}

function notYours(): MillraceError {
  return new MillraceError('not-allowed', 'This connection is in a transaction that millrace begins and ends.', {
    next: 'Return to commit, throw to roll back, and use a savepoint to undo a part.',
  });
}

function swallowed(cause: unknown): MillraceError {
  return new MillraceError(
    'transaction-aborted',
    `Nothing was committed, because a query failed: ${messageOf(cause)}.`,
    {
      next: 'PostgreSQL cannot go on after an error. Let it be thrown, or roll back to a savepoint.',
      cause,
    },
  );
}

function outcomeUnknown(cause: unknown): MillraceError {
  return new MillraceError('outcome-unknown', `PostgreSQL did not answer the commit: ${messageOf(cause)}.`, {
    next: 'The writes and the messages were both committed, or neither was: look for the writes before repeating them.',
    cause,
  });
}
