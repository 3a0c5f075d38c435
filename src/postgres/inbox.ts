import { type Cause, outputId } from '../envelope/ids.ts';
import type { Database } from './api.ts';
import type { Tables } from './tables.ts';

const LONGEST_SHOWN = 1024;
const FORGOTTEN_AT_ONCE = 1000;

/** The messages that a service has handled. */
export class Inbox {
  readonly #tables: Tables;
  readonly #service: string;
  readonly #retention: number;

  constructor(tables: Tables, service: string, retention: number) {
    this.#tables = tables;
    this.#service = service;
    this.#retention = retention;
  }

  /** False if it was handled before. If another transaction is handling it now, this waits to see how that ends. */
  async claim(db: Database, message: Cause): Promise<boolean> {
    const { group, name, client, messageId } = message;
    // Another producer's id can hold bytes that `text` cannot, or outgrow an index entry. So the key is a digest.
    const { rowCount } = await db.query(
      `insert into ${this.#tables.inbox} (service, digest, group_id, name, client, message_id)
       values ($1, $2, $3, $4, $5, $6) on conflict do nothing`,
      [this.#service, outputId(message, 'inbox', 0), group, name, client && shown(client), shown(messageId)],
    );
    return rowCount === 1;
  }

  /** Deletes some of the rows that have outlived the retention, and says whether there may be more. */
  async forgetOld(db: Database): Promise<boolean> {
    if (this.#retention === Number.POSITIVE_INFINITY) return false;
    const { inbox } = this.#tables;
    const { rowCount } = await db.query(
      `delete from ${inbox} where ctid = any(array(
         select ctid from ${inbox} where service = $1 and handled_at < now() - $2 * interval '1 millisecond'
         order by handled_at limit ${FORGOTTEN_AT_ONCE} for update skip locked))`,
      [this.#service, this.#retention],
    );
    return rowCount === FORGOTTEN_AT_ONCE;
  }
}

function shown(text: string): string {
  return text.slice(0, LONGEST_SHOWN).replaceAll('\0', '\uFFFD');
}
