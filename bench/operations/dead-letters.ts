import { connect, Reject } from 'millrace';
import { countdown, stageOf, TEXT } from './stage.ts';

const LETTERS = 100_000;
const DOMAINS = ['a', 'b', 'c', 'd', 'e'];
/** Each has five topics in each domain. */
const CLIENTS = Array.from({ length: 60 }, (_, n) => `client-${n}`);

/** Whole commands, from start to exit, on 1,500 topics with 100,000 dead letters. */
export async function deadLetters(bootstrap: string): Promise<boolean> {
  const domain = { constrained: true, commands: { 'address.process': { request: TEXT, result: TEXT } } };
  const commands = DOMAINS.map((name) => `${name}.address.process`);
  const { catalog, options, millrace } = await stageOf(bootstrap, 'letters', {
    glossary: { entities: ['address'], actions: { process: 'processed' } },
    domains: Object.fromEntries(DOMAINS.map((name) => [name, domain])),
    services: { worker: { handles: commands } },
    clients: Object.fromEntries(CLIENTS.map((name) => [name, { uses: DOMAINS }])),
  });
  const system = await connect(catalog, options);
  for (let sent = 0; sent < LETTERS; sent += 20_000) {
    const sends = Array.from({ length: 20_000 }, (_, n) => {
      const [client, command] = [CLIENTS[n % 60] as string, commands[Math.floor(n / 60) % 5] as string];
      return system.client(client).send(command, { text: `Storgatan ${sent + n}` });
    });
    await Promise.all(sends);
  }
  const lag = await millrace<{ waiting: number }[]>('lag');
  const { tick, done } = countdown(LETTERS);
  const reject = (request: unknown): never => {
    tick();
    throw new Reject(`No match for ${JSON.stringify(request)}`);
  };
  for (const command of commands) system.service('worker').handle(command, reject);
  await system.service('worker').start();
  await done;
  await system.close();

  const causes = await millrace<{ count: number }[]>('dlq', 'list', '--causes');
  const redrive = await millrace<{ resolved: string[] }>('dlq', 'redrive', '--all');
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  const rows = {
    lag: { ...lag, output: sum(lag.output.map(({ waiting }) => waiting)) },
    'dlq list --causes': { ...causes, output: sum(causes.output.map(({ count }) => count)) },
    'dlq redrive --all': { ...redrive, output: redrive.output.resolved.length },
  };
  console.table(rows);
  return Object.values(rows).every((row) => row.output === LETTERS && row['peak MiB'] < 500);
}
