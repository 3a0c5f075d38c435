import { randomBytes } from 'node:crypto';
import { connect } from 'millrace';
import { startTelemetry } from 'millrace/telemetry';
import { quantile } from '../speed/measures.ts';
import { countdown, type Stage, stageOf, TEXT } from './stage.ts';

const EVENT = 'sales.order.placed';
const RECORDS = 200_000;
const ROUNDS = [1, 2, 3];

interface Traced {
  readonly messages: readonly unknown[];
  readonly searched: { readonly records: number; readonly passes: number; readonly milliseconds: number };
}

/** `trace` against the fastest service there can be, whose handler does nothing; and that service with metrics. */
export async function scanning(bootstrap: string): Promise<boolean> {
  const readers = ROUNDS.flatMap((round) => [`plain${round}`, `observed${round}`]);
  const stage = await stageOf(bootstrap, 'scanning', {
    glossary: { entities: ['order'], actions: { place: 'placed' } },
    domains: { sales: { events: { 'order.placed': { schema: TEXT, partitions: 4 } } } },
    services: {
      till: { publishes: [EVENT] },
      ...Object.fromEntries(readers.map((name) => [name, { subscribes: [EVENT] }])),
    },
  });
  await fill(stage);
  const runs = { plain: [], observed: [], correlation: [], message: [] } as Record<string, Record<string, number>[]>;
  for (const round of ROUNDS) {
    runs.plain?.push(await consume(stage, `plain${round}`, false));
    runs.observed?.push(await consume(stage, `observed${round}`, true));
    runs.correlation?.push(await search(stage, 'the-chain', 1));
    runs.message?.push(await search(stage, 'the-message', 2));
  }
  const medianOf = (run: string, figure: string): number =>
    Math.round(quantile(runs[run]?.map((one) => one[figure] ?? 0) ?? [], 0.5));
  const service = (run: string) => ({ 'records/s': medianOf(run, 'rate'), 'CPU ns/record': medianOf(run, 'cpu') });
  const command = (run: string) => ({ 'records/s': medianOf(run, 'rate'), 'peak MiB': medianOf(run, 'memory') });
  console.table({
    'a service consumes': service('plain'),
    'the same, with metrics': service('observed'),
    'trace, by correlation id': command('correlation'),
    'trace, by message id (two passes)': command('message'),
  });
  return medianOf('correlation', 'rate') >= medianOf('plain', 'rate');
}

async function fill({ catalog, options }: Stage): Promise<void> {
  const system = await connect(catalog, options);
  const till = system.service('till');
  for (let written = 0; written < RECORDS; written += 2000) {
    await till.transaction((tx) => {
      for (let n = 0; n < 2000; n++) tx.publish(EVENT, { text: randomBytes(125).toString('hex').repeat(4) });
    });
  }
  await till.publish(EVENT, { text: '' }, { messageId: 'the-message', correlationId: 'the-chain' });
  await system.close();
}

/** From the first record to the last, so that joining the group does not count against the service. */
async function consume(
  { catalog, options }: Stage,
  name: string,
  isObserved: boolean,
): Promise<Record<string, number>> {
  const system = await connect(catalog, {
    ...options,
    observer: isObserved ? (await startTelemetry()).observer : undefined,
  });
  const { tick, done } = countdown(RECORDS);
  let began: { time: number; cpu: NodeJS.CpuUsage } | undefined;
  const handler = (): void => {
    began ??= { time: performance.now(), cpu: process.cpuUsage() };
    tick();
  };
  await system.service(name).on(EVENT, handler).start();
  await done;
  const [milliseconds, { user, system: kernel }] = [
    performance.now() - (began?.time ?? 0),
    process.cpuUsage(began?.cpu),
  ];
  await system.close();
  return { rate: (RECORDS / milliseconds) * 1000, cpu: ((user + kernel) / RECORDS) * 1000 };
}

async function search(stage: Stage, id: string, passes: number): Promise<Record<string, number>> {
  const { output, 'peak MiB': memory } = await stage.millrace<Traced>('trace', id);
  const { messages, searched } = output;
  if (messages.length !== 1 || searched.records !== RECORDS + 1 || searched.passes !== passes) {
    throw new Error(`trace ${id} found ${messages.length} messages in ${JSON.stringify(searched)}`);
  }
  return { rate: (searched.records / searched.milliseconds) * 1000, memory };
}
