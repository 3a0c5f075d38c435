import { Failure } from 'millrace';
import { check, heading } from '../../support/report.ts';
import { BROKEN_DEVICE, FLAKY_DEVICE } from '../services/push-gateway.ts';
import { LANDMARKS } from './landmarks.ts';
import type { Platform } from './platform.ts';

export async function showFailures({ clients: { crm, billing }, readBack }: Platform): Promise<void> {
  heading('A refusal, a retry and a dead letter');
  const invoice = { position: LANDMARKS.Haga, text: 'Your invoice is ready' };
  const [refusal, retried, givenUp] = await Promise.all([
    failureOf(crm.request('geocoding.address.process', { text: 'Minas Tirith' })),
    billing.request('notification.message.send', { ...invoice, device: FLAKY_DEVICE }),
    failureOf(billing.request('notification.message.send', { ...invoice, device: BROKEN_DEVICE })),
  ]);
  check(refusal?.code === 'not-found', `crm is refused, and nothing is retried: ${refusal?.message}`);
  check(retried.attempts === 2, `A push to ${FLAKY_DEVICE} failed, and went through on attempt ${retried.attempts}.`);

  const letter = (await readBack()).deadLetters().at(-1);
  check(
    givenUp && letter?.key === BROKEN_DEVICE && letter.attempts === 3,
    `One to ${BROKEN_DEVICE} is a dead letter after ${letter?.attempts} attempts, and billing is told that it failed.`,
  );
}

async function failureOf(request: Promise<unknown>): Promise<Failure | undefined> {
  try {
    await request;
    return undefined;
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}
