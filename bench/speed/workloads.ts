import { type Behaviour, type Contender, peer } from './contender.ts';
import { type Figures, throughput } from './measures.ts';
import { shown } from './report.ts';
import {
  beside,
  distant,
  idle,
  rebalance,
  restart,
  roundsInMillisecond,
  stalled,
  trickle,
  warmBroker,
} from './runs.ts';
import { type Rig, Stage } from './stage.ts';

/** The runs that take turns in each round, by name. */
export type Entries = [name: string, run: () => Promise<Figures>][];

export interface Workload {
  readonly title: string;
  prepare(rig: Rig, field: Field): Promise<Entries>;
}

/** The contenders that run on Node. */
export interface Field {
  /** Services with their defaults. */
  readonly ours: readonly Contender[];
  readonly threaded: readonly Contender[];
  /** Those that need no catalog. */
  readonly plain: readonly Contender[];
}

const PEERS = [
  peer('Kafka Streams', 'Streams', { commit: 100, linger: 100 }),
  peer('Spring Kafka', 'Spring', { linger: 20 }),
];
const QUICK_PEERS = [
  peer('Kafka Streams, 10 ms commits', 'Streams', { commit: 10, linger: 0 }),
  peer('Spring Kafka', 'Spring', { linger: 0 }),
];

async function loaded(rig: Rig, shape: Stage['shape'], count: number, keys?: number): Promise<Stage> {
  const stage = await Stage.create(rig, shape);
  await stage.load(count, { keys });
  return stage;
}

function races(stage: Stage, contenders: readonly Contender[], behaviour?: Behaviour, suffix = ''): Entries {
  return contenders.map((one) => [one.name + suffix, () => throughput(stage, one, behaviour)]);
}

/** @param scale what each workload's number of messages is multiplied by */
export function workloadsAt(scale: number): Readonly<Record<string, Workload>> {
  const size = (count: number): number => Math.ceil(count * scale);
  const [backlog, samples] = [2 * size(200_000), size(2000)];
  return {
    backlog: {
      title: `${shown(backlog)} messages of 1 KB on 6 partitions, uncompressed`,
      prepare: async (rig, { ours, plain }) =>
        races(await loaded(rig, { partitions: 6 }, backlog), [...ours, ...plain, ...PEERS]),
    },
    zstd: {
      title: `${shown(backlog)} messages of 1 KB on 6 partitions, zstd`,
      async prepare(rig, { ours, plain }) {
        const withZstd = plain.filter(({ name }) => !name.startsWith('KafkaJS'));
        return races(await loaded(rig, { partitions: 6, codec: 'zstd' }, backlog), [...ours, ...withZstd, ...PEERS]);
      },
    },
    latency: {
      title: '200 messages a second, from send to committed result',
      async prepare(rig, { ours }) {
        await warmBroker(rig, ours, samples);
        return [...ours, ...QUICK_PEERS].map((one) => [one.name, () => trickle(rig, one, samples)]);
      },
    },
    waiting: {
      title: `${shown(size(10_000))} messages on one partition, 1,000 keys, a handler that waits 0–5 ms`,
      prepare: async (rig, { ours }) =>
        races(await loaded(rig, { partitions: 1 }, size(10_000), 1000), [...ours, ...PEERS], { wait: 5 }),
    },
    variations: {
      title: 'The uncompressed backlog with failing attempts, and over 300 topics',
      async prepare(rig, { ours }) {
        const plain = await loaded(rig, { partitions: 6 }, backlog);
        const spread = await loaded(rig, { partitions: 1, clients: 300 }, backlog);
        return [
          ...races(plain, ours),
          ...races(plain, ours, { failing: 0.01 }, ', 1% of attempts fail'),
          ...races(spread, ours, {}, ', 300 topics'),
        ];
      },
    },
    idle: {
      title: 'Idle on 300 topics',
      async prepare(rig, { ours }) {
        const stage = await Stage.create(rig, { partitions: 1, clients: 300 });
        return ours.map((one) => [one.name, () => idle(stage, one)]);
      },
    },
    long: {
      title: 'Ten times the uncompressed backlog',
      async prepare(rig, { ours }) {
        const [short, long] = [
          await loaded(rig, { partitions: 6 }, backlog),
          await loaded(rig, { partitions: 6 }, 10 * backlog),
        ];
        return [...races(short, ours, {}, `, ${shown(backlog)}`), ...races(long, ours, {}, `, ${shown(10 * backlog)}`)];
      },
    },
    stalled: {
      title: `A backlog of ${shown(size(1e6))} messages of 1 KB, and handlers that never return`,
      async prepare(rig, { ours }) {
        const few = await loaded(rig, { partitions: 6 }, size(1e6));
        const many = await loaded(rig, { partitions: 1, clients: 300, codec: 'zstd' }, size(1e6));
        return ours.flatMap(
          (one): Entries => [
            [`${one.name}, 6 partitions`, () => stalled(few, one)],
            [`${one.name}, 300 topics, zstd`, () => stalled(many, one)],
          ],
        );
      },
    },
    fairness: {
      title: 'One client at 200 messages a second, alone and beside a flood; the handler waits 0–20 ms',
      async prepare(rig, { ours }) {
        await warmBroker(rig, ours, samples);
        return ours.flatMap(
          (one): Entries => [
            [`${one.name}, alone`, () => beside(rig, one, 0, samples)],
            [`${one.name}, beside a flood`, () => beside(rig, one, size(300_000), samples)],
          ],
        );
      },
    },
    replicas: {
      title: `${shown(size(100_000))} messages on 6 partitions, a handler that waits 0–20 ms`,
      async prepare(rig, { ours }) {
        const stage = await loaded(rig, { partitions: 6 }, size(100_000));
        return ours.flatMap(
          (one): Entries => [
            [`${one.name}, one replica`, () => throughput(stage, one, { wait: 20 })],
            [`${one.name}, two replicas`, () => throughput(stage, one, { wait: 20 }, 2)],
            [`${one.name}, a second joins midway`, () => rebalance(stage, one)],
          ],
        );
      },
    },
    threads: {
      title: `${shown(size(20_000))} messages on 6 partitions, a handler that computes for 1 ms`,
      async prepare(rig, { ours, threaded }) {
        await warmBroker(rig, ours, samples);
        const computes = roundsInMillisecond();
        return races(await loaded(rig, { partitions: 6 }, size(20_000)), threaded, { computes });
      },
    },
    restart: {
      title: 'From kill -9, and a new process at once, until work goes on',
      async prepare(rig, { ours }) {
        const stage = await loaded(rig, { partitions: 6 }, 20_000);
        return ours.map((one) => [one.name, () => restart(stage, one)]);
      },
    },
    distant: {
      title: `${shown(backlog / 2)} messages of 1 KB, and 200 a second, with a round trip to the brokers`,
      async prepare(rig, { ours }) {
        const stage = (): Promise<Stage> => loaded(rig, { partitions: 6 }, backlog / 2);
        await warmBroker(rig, ours, samples);
        const entries = (contenders: readonly Contender[], run: (one: Contender) => Promise<Figures>, what: string) =>
          [2, 20].flatMap(
            (ms): Entries =>
              contenders.map((one) => [`${one.name}, ${what}, ${ms} ms`, () => distant(rig, one, ms, run)]),
          );
        return [
          ...entries([...ours, ...PEERS], async (one) => throughput(await stage(), one), 'backlog'),
          ...entries([...ours, ...QUICK_PEERS], (one) => trickle(rig, one, samples), 'latency'),
        ];
      },
    },
  };
}
