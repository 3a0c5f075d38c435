import { inspect } from 'node:util';
import { MillraceError } from '../core/errors.ts';

/** The qualified names of millrace's tables, ready for SQL. */
export interface Tables {
  readonly schema: string;
  readonly migrations: string;
  readonly inbox: string;
  readonly outbox: string;
  readonly refused: string;
  readonly relays: string;
}

/** PostgreSQL cuts longer names short without an error. */
const LONGEST_NAME = 63;

export function tablesIn(name: string): Tables {
  if (typeof name !== 'string' || !/^[^\0]+$/.test(name) || Buffer.byteLength(name) > LONGEST_NAME) {
    throw new MillraceError('invalid-option', `The option "schema" is ${inspect(name)}.`, {
      next: `Give a name of 1 to ${LONGEST_NAME} bytes.`,
    });
  }
  const schema = `"${name.replaceAll('"', '""')}"`;
  return {
    schema,
    migrations: `${schema}.migrations`,
    inbox: `${schema}.inbox`,
    outbox: `${schema}.outbox`,
    refused: `${schema}.outbox_refused`,
    relays: `${schema}.relays`,
  };
}
