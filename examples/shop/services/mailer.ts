import { Reject, type System } from 'millrace';
import { withPostgres } from 'millrace/postgres';
import type { Pool } from 'pg';
import type { Types } from '../previous-release/millrace.gen.ts';

export interface MailProvider {
  send(mail: { to: string; text: string; idempotencyKey: string }): Promise<{ bounce?: string }>;
}

/** It has not been deployed since orders got a `shippingAddress`, and need not be. */
export async function startMailer(system: System<Types>, pool: Pool, mail: MailProvider): Promise<void> {
  await pool.query('create table if not exists confirmations (order_id text not null, order_version text not null)');
  const mailer = system.service('mailer');
  const store = await withPostgres(mailer, pool);

  mailer.on(
    'sales.order.placed',
    store.once(async ({ id, email, cents }, ctx) => {
      const text = `Thank you for order ${id}, of €${(cents / 100).toFixed(2)}.`;
      const { bounce } = await mail.send({ to: email, text, idempotencyKey: ctx.messageId });
      if (bounce) throw new Reject(`The confirmation bounced: ${bounce}`);
      await ctx.db.query('insert into confirmations values ($1, $2)', [id, ctx.version]);
      ctx.publish('mail.confirmation.sent', { orderId: id });
    }),
  );
  await mailer.start();
}
