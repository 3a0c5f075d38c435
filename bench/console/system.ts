import { connect, Reject } from 'millrace';
import { countdown, type Stage, stageOf, TEXT } from '../operations/stage.ts';

export const LETTERS = 100_000;
export const EVENTS = 200_000;
const EVENT = 'sales.order.placed';
const DOMAINS = ['geocoding', 'routing', 'isochrone', 'search', 'matrix'];
const COMMANDS = DOMAINS.map((domain) => `${domain}.address.process`);
/** Each has five topics in each domain. */
const CLIENTS = Array.from({ length: 60 }, (_, n) => `client-${n}`);
const ERRORS = ['No match for', 'Too many matches for', 'No road near', 'The provider refused'];

export function largeSystem(bootstrap: string): Promise<Stage> {
  const domain = { constrained: true, commands: { 'address.process': { request: TEXT, result: TEXT } } };
  return stageOf(bootstrap, 'large', {
    glossary: { entities: ['address', 'order'], actions: { process: 'processed', place: 'placed' } },
    domains: {
      ...Object.fromEntries(DOMAINS.map((name) => [name, domain])),
      sales: { events: { 'order.placed': { schema: TEXT, partitions: 4 } } },
    },
    services: { worker: { handles: COMMANDS }, till: { publishes: [EVENT] }, counter: { subscribes: [EVENT] } },
    clients: Object.fromEntries(CLIENTS.map((name) => [name, { uses: DOMAINS }])),
  });
}

/** A real service rejects real commands, so each dead letter also has its command and its `failed` outcome. */
export async function fillDeadLetters({ catalog, options }: Stage): Promise<void> {
  const system = await connect(catalog, options);
  for (let sent = 0; sent < LETTERS; sent += 20_000) {
    const sends = Array.from({ length: 20_000 }, (_, n) => {
      const [client, command] = [CLIENTS[n % 60] as string, COMMANDS[Math.floor(n / 60) % 5] as string];
      return system.client(client).send(command, { text: `Storgatan ${sent + n}` });
    });
    await Promise.all(sends);
  }
  const { tick, done } = countdown(LETTERS);
  let rejected = 0;
  const reject = (request: unknown): never => {
    tick();
    throw new Reject(`${ERRORS[rejected++ % ERRORS.length]} ${JSON.stringify(request)}`);
  };
  for (const command of COMMANDS) system.service('worker').handle(command, reject);
  await system.service('worker').start();
  await done;
  await system.close();
}

/** Publishes events, the last as `correlationId`. Gives the records a second of a service that does nothing with them. */
export async function publishAndConsume({ catalog, options }: Stage, correlationId: string): Promise<number> {
  const system = await connect(catalog, options);
  const till = system.service('till');
  for (let written = 0; written < EVENTS; written += 2000) {
    await till.transaction((tx) => {
      for (let n = 0; n < 2000; n++) tx.publish(EVENT, { text: `Order ${written + n}` });
    });
  }
  await till.publish(EVENT, { text: 'The last' }, { correlationId });
  const { tick, done } = countdown(EVENTS);
  // From the first record, so that joining the group does not count against the service.
  let began = 0;
  const count = (): void => {
    began ||= performance.now();
    tick();
  };
  await system.service('counter').on(EVENT, count).start();
  await done;
  const seconds = (performance.now() - began) / 1000;
  await system.close();
  return EVENTS / seconds;
}
