import { controlProblem } from '../catalog/control-rules.ts';
import type { Domain, Limit } from '../catalog/model.ts';
import { MillraceError } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import { dayAt } from '../engine/calendar.ts';
import { Controls } from '../engine/controls.ts';
import { type ControlChange, controlRecords } from '../envelope/control.ts';
import { formatTime } from '../envelope/envelope.ts';
import { systemRecord } from '../envelope/system-record.ts';
import { type Consumer, consumersOf, isMetered, Positions, topicsReadBy } from './consumers.ts';
import type { Deployment } from './deployment.ts';
import { exclusively, systemPlaces } from './exclusive.ts';
import { scan, spansOf } from './scan.ts';

export interface LimitInForce {
  /** Null where there is no limit. */
  readonly value: number | null;
  /** What the catalog says. */
  readonly declared: number | null;
  /** Who overrode the catalog. Null where nobody has. */
  readonly by: string | null;
}

/** One client in one constrained domain. */
export interface Allowance {
  readonly client: string;
  readonly domain: string;
  readonly paused: boolean;
  readonly pausedBy: string | null;
  readonly rps: LimitInForce;
  readonly daily: LimitInForce;
  /** Attempts today, as far as they are committed. */
  readonly used: number;
  /** When the domain's day ends. */
  readonly resetsAt: string;
}

const SOMEONE = 'someone';

export async function readControls(deployment: Deployment, end: 'stable' | 'latest' = 'stable'): Promise<Controls> {
  const controls = new Controls();
  const places = await systemPlaces(deployment, deployment.topology.configurationTopic);
  await scan(deployment, await spansOf(deployment, places, 'earliest', end), (_, records) => {
    for (const record of records) controls.read(record);
  });
  return controls;
}

/** Every client's pause, limits and use of them, in each constrained domain that it uses. */
export async function readAllowances(deployment: Deployment): Promise<Allowance[]> {
  return allowancesUnder(deployment, await readControls(deployment));
}

/**
 * Pauses, resumes or limits a client, and gives the allowances that this affects. Two changes at once cannot add up to
 * more than the provider's limit: each is checked against all that came before it.
 */
export async function changeControls(deployment: Deployment, change: ControlChange): Promise<Allowance[]> {
  const { topology, clock } = deployment;
  const changed = await exclusively(deployment, 'controls', async (write) => {
    const controls = await readControls(deployment, 'latest');
    const problem = controlProblem(topology.catalog, change, (...subject) => controls.limits(...subject));
    if (problem) throw new MillraceError('invalid-change', problem);
    const records = controlRecords(change);
    await write(records.map(({ key, body }) => systemRecord(topology.configurationTopic, key, body, clock.now())));
    controls.apply(change);
    return controls;
  });
  const allowances = await allowancesUnder(deployment, changed);
  return allowances.filter(({ client, domain }) => client === change.client && domain === (change.domain ?? domain));
}

async function allowancesUnder(deployment: Deployment, controls: Controls): Promise<Allowance[]> {
  const metered = [...consumersOf(deployment.topology).values()].flat().filter(isMetered);
  const positions = await Positions.read(deployment, metered);
  const bundles = groupBy(metered, bundleOf);
  const { catalog } = deployment.topology;
  return [...catalog.clients.values()].flatMap(({ name: client, limits }) =>
    [...limits].map(([domain, declared]) => {
      const today = dayAt(deployment.clock.now(), (catalog.domains.get(domain) as Domain).timeZone);
      const pause = controls.latest(client, domain, 'paused');
      const inForce = (setting: keyof Limit): LimitInForce => {
        const override = controls.latest(client, domain, setting);
        const by = override?.[setting] == null ? null : String(override.by ?? SOMEONE);
        return { value: override?.[setting] ?? declared[setting] ?? null, declared: declared[setting] ?? null, by };
      };
      const byGroup = groupBy(bundles.get(`${client}/${domain}`) ?? [], ({ group }) => group);
      const shares = [...byGroup.values()].flatMap((consumers) => usedByPartition(consumers, positions, today.number));
      return {
        ...{ client, domain, paused: pause?.paused ?? false },
        pausedBy: pause?.paused ? String(pause.by ?? SOMEONE) : null,
        rps: inForce('rps'),
        daily: inForce('daily'),
        used: shares.reduce((sum, used) => sum + used, 0),
        resetsAt: formatTime(today.end),
      };
    }),
  );
}

/** The client and domain whose limits a metered consumer counts against. */
export function bundleOf({ topic, messages }: Consumer): string {
  return `${topic.client}/${messages[0]?.domain}`;
}

/**
 * What one group has used of one bundle's daily limit, by partition number. Partition n of all the bundle's topics
 * shares one count, which each of their notes held when it was written, so the highest is right.
 */
export function usedByPartition(consumers: readonly Consumer[], positions: Positions, day: number): number[] {
  const used: number[] = [];
  for (const consumer of consumers) {
    for (const place of topicsReadBy(consumer).flatMap((topic) => positions.placesOf(topic))) {
      const usage = positions.of(consumer.group, place)?.note?.usage;
      used[place.partition] = Math.max(used[place.partition] ?? 0, usage && usage.day >= day ? usage.used : 0);
    }
  }
  return used;
}
