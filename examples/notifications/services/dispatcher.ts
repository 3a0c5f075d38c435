// One host of the dispatcher. It reads KAFKA_BOOTSTRAP, DATABASE_URL and MILLRACE_INSTANCE, and stops on SIGTERM.
import { connect } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import pg from 'pg';
import { catalog } from '../millrace.gen.ts';
import { CHANNELS } from './channels.ts';

const { KAFKA_BOOTSTRAP, DATABASE_URL, MILLRACE_INSTANCE } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL, allowExitOnIdle: true });
const system = await connect(catalog, { bootstrap: KAFKA_BOOTSTRAP });
const dispatcher = system.service('dispatcher');
const store = await withPostgres(dispatcher, pool);

dispatcher.handle(
  'centre.notification.send',
  store.once(async ({ recipient, text }, ctx) => {
    // A recipient's commands run one at a time, in order, so counting is enough to number them.
    const { rows } = await ctx.db.query(
      `insert into notifications (recipient, number, text, host)
       select $1, coalesce(max(number), 0) + 1, $2, $3 from notifications where recipient = $1 returning number`,
      [recipient, text, MILLRACE_INSTANCE],
    );
    const number: number = rows[0].number;
    for (const channel of CHANNELS) ctx.publish(channel, { recipient, text, number });
    return { number };
  }),
);
await dispatcher.start();
process.send?.('ready');
