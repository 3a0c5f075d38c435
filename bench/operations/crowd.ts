// A system of 1,500 topics, and 100,000 commands that end as dead letters.
import { connect, Reject } from 'millrace';
import { countdown, type Stage, TEXT } from './stage.ts';

export const LETTERS = 100_000;
const AT_ONCE = 20_000;
const DOMAINS = ['geocoding', 'routing', 'isochrone', 'search', 'matrix'];
const COMMANDS = DOMAINS.map((domain) => `${domain}.address.process`);
/** Each has five topics in each domain. */
const CLIENTS = Array.from({ length: 60 }, (_, n) => `client-${n}`);
const ERRORS = ['No match for', 'Too many matches for', 'No road near', 'The provider refused'];
const DOMAIN = { constrained: true, commands: { 'address.process': { request: TEXT, result: TEXT } } };

/** The catalog's sections. */
export const CROWD = {
  glossary: { entities: ['address'], actions: { process: 'processed' } },
  domains: Object.fromEntries(DOMAINS.map((name) => [name, DOMAIN])),
  services: { worker: { handles: COMMANDS } },
  clients: Object.fromEntries(CLIENTS.map((name) => [name, { uses: DOMAINS }])),
};

/** Spreads the commands over every client and domain. */
export async function sendAll({ catalog, options }: Stage): Promise<void> {
  const system = await connect(catalog, options);
  for (let sent = 0; sent < LETTERS; sent += AT_ONCE) {
    const sends = Array.from({ length: AT_ONCE }, (_, n) => {
      const client = CLIENTS[n % CLIENTS.length] as string;
      const command = COMMANDS[Math.floor(n / CLIENTS.length) % COMMANDS.length] as string;
      return system.client(client).send(command, { text: `Storgatan ${sent + n}` });
    });
    await Promise.all(sends);
  }
  await system.close();
}

/** A real service rejects them, so each dead letter also has its command and its `failed` outcome. */
export async function rejectAll({ catalog, options }: Stage): Promise<void> {
  const system = await connect(catalog, options);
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
