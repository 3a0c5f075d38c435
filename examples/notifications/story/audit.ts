import { isDeepStrictEqual } from 'node:util';
import { check, heading, say } from '../../support/report.ts';
import type { CentreNotificationSend as Notification } from '../millrace.gen.ts';
import { CHANNELS } from '../services/channels.ts';
import type { Centre } from './centre.ts';

/** Compares what was sent with the databases, with Kafka and with what the SMTP server received. */
export async function audit(centre: Centre): Promise<void> {
  const { run, databases, mailServer, recipients, sent, committed, allDelivered } = centre;
  heading(`Each of the ${sent.length} notifications is everywhere once, in its recipient's order`);
  const lists = (all: readonly Notification[]): string[][] =>
    recipients.map((recipient) => all.filter((one) => one.recipient === recipient).map(({ text }) => text));
  const isAsSent = (all: readonly Notification[]): boolean => isDeepStrictEqual(lists(all), lists(sent));

  await allDelivered();
  const { messages } = await run.until("the mailer's outbox to be relayed", async () => {
    const all = await committed();
    const delivered = all.messages('email.message.delivered').map(({ body }) => body);
    return lists(delivered).flat().length >= sent.length ? all : undefined;
  });
  check(isAsSent(await databases.dispatcher.rows('select * from notifications order by number')), 'In the database');
  for (const name of [...CHANNELS, 'email.message.delivered'] as const) {
    check(isAsSent(messages(name).map(({ body }) => body)), `In ${name}`);
  }

  heading('SMTP is where the guarantee ends');
  const { received, deferred } = mailServer;
  const distinct = [...new Map(received.map((mail) => [mail.messageId, mail])).values()];
  check(
    deferred > 0 && isAsSent(distinct.map(({ to, subject }) => ({ recipient: to, text: subject }))),
    `The server put off ${deferred} mails. All arrived, in order.`,
  );
  check(
    received.length === sent.length + 1,
    'Once it kept a mail and hung up before saying so. That mail arrived twice, with one Message-ID.',
  );
  say('No sender can tell that case from a mail that was never received: over SMTP, delivery is at least once.');
}
