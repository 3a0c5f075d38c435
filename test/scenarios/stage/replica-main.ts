// The shop as a process of its own. Each order says what its handler does.
import { writeSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { connect, defineCatalog, Reject } from 'millrace';
import { NOTED, type Order, PLACE } from './catalog.ts';

const { catalog, options } = JSON.parse(process.argv[2]);
/** At once, since the process may be killed in the next instant. */
const tell = (event: string, n?: number) => writeSync(1, `${JSON.stringify({ event, n })}\n`);

const system = await connect(defineCatalog(catalog), options);
const shop = system.service('shop').handle(PLACE, async ({ n, account, takes, crashes, rejected }: Order, ctx) => {
  tell('began', n);
  const result = { n, account, pid: process.pid };
  ctx.publish(NOTED, result);
  if (takes) await delay(Number(takes));
  if (crashes) process.kill(process.pid, 'SIGKILL');
  if (rejected) throw new Reject('Told to reject');
  tell('ended', n);
  return result;
});
await shop.start();
tell('started');
