import { randomBytes } from 'node:crypto';
import { Failure, MillraceError } from 'millrace';
import { check, heading, say } from '../../support/report.ts';
import { announce } from '../services/announcer.ts';
import { CHANNELS } from '../services/channels.ts';
import { rawLog } from './broker-view.ts';
import type { Centre } from './centre.ts';

export async function allOrNothing(centre: Centre): Promise<void> {
  const { run, system, bootstrap, app, databases, recipients, committed } = centre;
  heading('Every channel gets a message, or none does');
  const recipient = recipients[0] as string;
  const text = randomBytes(40_000).toString('base64');
  say('A text is too long for the SMS topic, and fits the other two.');

  const failure = await app.request('centre.notification.send', { recipient, text }).catch((error) => error);
  const stored = await databases.dispatcher.rows('select from notifications where text = $1', text);
  check(failure instanceof Failure && stored.length === 0, 'As a notification it failed, and its row was rolled back.');

  const refusal = await announce(system, [recipient], text).catch((error) => error);
  check(
    refusal instanceof MillraceError && refusal.code === 'record-too-large',
    'As an announcement it went straight to Kafka, which refused the SMS. The transaction was aborted.',
  );
  if (!run.options.bootstrap) {
    const log = await rawLog(bootstrap, 'dev.2002.notify.public.events.common.push.message.queued');
    check(
      log.some((value) => value.includes(text)),
      "The aborted record is in the push topic's log.",
    );
  }
  const { messages } = await committed();
  check(
    CHANNELS.every((channel) => messages(channel).every(({ body }) => body.text !== text)),
    'No reader sees it, on any channel.',
  );
}
