import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import type { Run } from '../../support/run.ts';

interface ReceivedMail {
  readonly to: string;
  readonly subject: string;
  readonly messageId: string;
}

/** A real SMTP server on loopback that puts off every seventh mail. It keeps the tenth, and hangs up without saying so. */
export async function startMailServer(run: Run) {
  const mailbox = {
    port: 0,
    received: [] as ReceivedMail[],
    deferred: 0,
  };
  let offered = 0;
  const server = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 100,
    async onData(stream, session, answer) {
      const mail = await text(stream);
      if (++offered % 7 === 0) {
        mailbox.deferred++;
        return answer(Object.assign(new Error('Try again later'), { responseCode: 451 }));
      }
      const unfolded = mail.replaceAll(/\r\n[ \t]+/g, ' ');
      const header = (name: string): string => new RegExp(`^${name}: (.*)`, 'im').exec(unfolded)?.[1] ?? '';
      mailbox.received.push({ to: header('To'), subject: header('Subject'), messageId: header('Message-ID') });
      if (offered !== 10) return answer();
      for (const connection of server.connections) if (connection.id === session.id) connection.close();
    },
  });
  server.on('error', (error) => run.fail(error));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  run.defer(() => new Promise<void>((resolve) => server.close(resolve)));
  mailbox.port = (server.server.address() as AddressInfo).port;
  return mailbox;
}
