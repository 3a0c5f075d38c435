import type { MailProvider } from '../services/mailer.ts';
import type { CardProvider } from '../services/payments.ts';

/** Stands in for a card provider at its worst: it takes the money, and the first answer never arrives. */
export class Cards implements CardProvider {
  calls = 0;
  /** By idempotency key. */
  readonly taken = new Map<string, { customerId: string; cents: number }>();

  async charge({ idempotencyKey, ...charge }: Parameters<CardProvider['charge']>[0]): Promise<string> {
    this.calls++;
    if (this.taken.has(idempotencyKey)) return `charge-${idempotencyKey}`;
    this.taken.set(idempotencyKey, charge);
    throw new Error('The card provider did not answer in time.');
  }
}

/** Stands in for an e-mail provider's API. */
export class Mail implements MailProvider {
  readonly fullMailboxes = new Set<string>();
  /** Recipients, by idempotency key. */
  readonly sent = new Map<string, string>();

  async send({ to, idempotencyKey }: Parameters<MailProvider['send']>[0]): Promise<{ bounce?: string }> {
    if (this.fullMailboxes.has(to)) return { bounce: '552 mailbox full' };
    this.sent.set(idempotencyKey, to);
    return {};
  }
}
