import { Reject, type System, Unavailable } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import type { Transporter } from 'nodemailer';
import type { Pool } from 'pg';
import type { Types } from '../millrace.gen.ts';

export async function startMailer(system: System<Types>, pool: Pool, smtp: Transporter): Promise<void> {
  await pool.query('create table if not exists deliveries (id serial, recipient text not null, text text not null)');
  const mailer = system.service('mailer');
  const store = await withPostgres(mailer, pool);

  mailer.on(
    'email.message.queued',
    store.once(async (message, ctx) => {
      const { recipient, text } = message;
      // The guarantee ends here. If the server takes the mail and its answer is lost, the next attempt sends it
      // again. All that can be done is to give both copies one Message-ID.
      const messageId = `<${ctx.messageId}@notify.example.com>`;
      await smtp
        .sendMail({ messageId, from: 'notify@example.com', to: recipient, subject: text, text })
        .catch((error) => Promise.reject(verdictOn(error)));
      await ctx.db.query('insert into deliveries (recipient, text) values ($1, $2)', [recipient, text]);
      ctx.publish('email.message.delivered', message);
    }),
    // Each running handler holds a connection of the pool while it waits for SMTP.
    { concurrency: 8 },
  );
  await mailer.start();
}

/** Anything else, such as a 4xx answer or a broken connection, is retried. */
function verdictOn(error: Error & { responseCode?: number; syscall?: string }): Error {
  if (error.syscall === 'connect' || error.responseCode === 421) return new Unavailable(error.message);
  return (error.responseCode ?? 0) >= 500 ? new Reject(error.message) : error;
}
