import { setTimeout as delay } from 'node:timers/promises';
import { check, heading, say } from '../../support/report.ts';
import type { Run } from '../../support/run.ts';
import type { Clients } from '../clients.ts';
import type { Platform } from './platform.ts';
import { positionNumber, round } from './traffic.ts';

/** The catalog's. */
const LIMIT = 20;
const SENT = 25;

export async function setDailyLimit({ backOffice, portal }: Clients, daily: number | null): Promise<void> {
  await backOffice.request('system.configuration.update', { client: portal.name, domain: 'geosearch', daily });
}

/** On a cluster that has seen earlier runs, gives the portal its allowance anew. Resolves with what it has used. */
export async function renewAllowance({ clients, readBack }: Platform): Promise<number> {
  await keepClearOfMidnight();
  const earlier = (await readBack()).messages('geosearch.query.process');
  if (earlier.length === 0) return 0;
  const midnight = new Date().setUTCHours(0, 0, 0, 0);
  const used = earlier.filter(({ timestamp }) => timestamp >= midnight).length;
  await setDailyLimit(clients, used + LIMIT);
  say(`Earlier runs made ${used} searches today, so the portal's daily limit is set to ${used + LIMIT}.`);
  return used;
}

/** A limit cannot be shown to hold across the moment when it starts anew. */
async function keepClearOfMidnight(): Promise<void> {
  const left = new Date().setUTCHours(24, 0, 0, 0) - Date.now();
  if (left > 60_000) return;
  say('Waiting for midnight UTC, when the daily limits start anew…');
  await delay(left + 1000);
}

export async function showDailyLimit(run: Run, clients: Clients, used: number): Promise<void> {
  heading('A daily limit, reached and raised');
  let answered = 0;
  const searches = Promise.all(
    Array.from({ length: SENT }, async (_, n) => {
      const query = { near: positionNumber(n), kilometres: 100, minPopulation: 30_000, limit: 4 };
      const { matches } = await clients.portal.request('geosearch.query.process', query, { timeout: 90_000 });
      answered++;
      return matches;
    }),
  );
  await run.until(`${LIMIT} answers to the portal`, () => answered >= LIMIT);

  const others = await Promise.all(round(clients, 0).map((request) => request()));
  check(answered === LIMIT, `real-estate-portal sent ${SENT} searches. ${answered} are answered, and the rest wait.`);
  say(`  Meanwhile the other clients got ${others.length} answers.`);

  await setDailyLimit(clients, used + 100);
  const results = await searches;
  const towns = results.at(-1)?.map(({ place, kilometres }) => `${place.name} ${kilometres} km`);
  check(
    results.length === SENT,
    `The limit is raised to ${used + 100}, with no restart, and all ${SENT} are answered.`,
  );
  say(`  The last: ${towns?.join(', ')}.`);
}
