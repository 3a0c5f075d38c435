import { partitionName, type TopicPartition } from '../../broker/records.ts';
import { sleep } from '../../core/clock.ts';
import { type Consumer, consumersOf, Positions, topicsReadBy } from '../consumers.ts';
import { timeOf } from '../content.ts';
import { readControls } from '../controls.ts';
import type { Deployment } from '../deployment.ts';
import { scan } from '../scan.ts';
import { Backlog, type Bounds } from './backlog.ts';
import { type Reason, Reasons } from './reasons.ts';

/** One group on one topic. */
export interface Lag {
  readonly group: string;
  readonly kind: 'service' | 'client';
  /** The service or client whose group it is. */
  readonly consumer: string;
  readonly topic: string;
  /** The logical names that the group reads there. */
  readonly names: readonly string[];
  /** Whose topic it is. Null on a shared one. */
  readonly client: string | null;
  readonly isRetry: boolean;
  /** Messages that are committed and not finished. */
  readonly waiting: number;
  /** False where part of a long backlog was estimated from its start. */
  readonly isExact: boolean;
  /** When the oldest of them was written, and how many milliseconds ago. */
  readonly oldestAt: string | null;
  readonly age: number | null;
  /** The group's running members. */
  readonly members: number;
  /** Empty when all is well. */
  readonly reasons: readonly Reason[];
}

/** A transaction counts as holding a partition up if it is still open after all these waits. */
const RECHECKS = [20, 80, 400];

/** Every service's group on every topic that it reads, and each client's that has subscribed; the oldest wait first. */
export async function readLag(deployment: Deployment): Promise<Lag[]> {
  const { topology, broker, admin, clock } = deployment;
  const possible = [...consumersOf(topology).values()].flat();
  const [positions, controls] = await Promise.all([Positions.read(deployment, possible), readControls(deployment)]);
  const consumers = possible.filter((consumer) => positions.isSubscribed(consumer));
  const places = [...new Set(consumers.flatMap(topicsReadBy))].flatMap((topic) => positions.placesOf(topic));
  const [groups, earliest, stable, latest] = await Promise.all([
    admin.describeGroups([...new Set(consumers.map(({ group }) => group))]),
    broker.listOffsets(places, 'earliest'),
    broker.listOffsets(places, 'stable'),
    broker.listOffsets(places, 'latest'),
  ]);
  const ends = places.map((place, at) => ({ place, earliest: earliest[at] ?? 0, stable: stable[at] ?? 0 }));
  const bounds = new Map(ends.map((end) => [partitionName(end.place), end]));
  const now = clock.now();
  const backlogOf = (consumer: Consumer, place: TopicPartition): Backlog =>
    new Backlog(consumer, place, positions.of(consumer.group, place), bounds.get(partitionName(place)) as Bounds, now);
  const rows = consumers.flatMap((consumer) =>
    topicsReadBy(consumer).map((topic) => ({
      ...{ consumer, topic },
      partitions: positions.placesOf(topic).map((place) => backlogOf(consumer, place)),
    })),
  );
  const spans = rows.flatMap(({ partitions }) => partitions.flatMap((backlog) => backlog.spans()));
  const [held] = await Promise.all([
    stillHeld(
      deployment,
      ends.filter((end, at) => end.stable < (latest[at] ?? 0)),
    ),
    scan(deployment, spans, (span, records, position) => span.backlog.take(span, records, position)),
  ]);
  const reasons = new Reasons({ topology, now, controls, positions, groups, held });
  const lags = rows.map(({ consumer, topic, partitions }): Lag => {
    const oldest = Math.min(...partitions.map((backlog) => backlog.oldest ?? Number.POSITIVE_INFINITY));
    return {
      ...{ group: consumer.group, kind: consumer.kind, consumer: consumer.owner, topic },
      names: consumer.messages.map(({ name }) => name),
      client: consumer.topic.client ?? null,
      isRetry: topic !== consumer.topic.name,
      waiting: partitions.reduce((sum, { waiting }) => sum + waiting, 0),
      isExact: partitions.every(({ isExact }) => isExact),
      oldestAt: Number.isFinite(oldest) ? timeOf(oldest) : null,
      age: Number.isFinite(oldest) ? Math.max(0, now - oldest) : null,
      members: groups.get(consumer.group)?.members.length ?? 0,
      reasons: reasons.of(consumer, partitions),
    };
  });
  return lags.sort((a, b) => (b.age ?? -1) - (a.age ?? -1));
}

/** Under load some transaction is always open. One that matters keeps the stable end where it is. */
async function stillHeld(
  { broker, clock }: Deployment,
  suspects: readonly { place: TopicPartition; stable: number }[],
): Promise<Set<string>> {
  let held = suspects;
  for (const wait of RECHECKS) {
    if (held.length === 0) break;
    await sleep(clock, wait);
    const places = held.map(({ place }) => place);
    const again = await broker.listOffsets(places, 'stable');
    held = held.filter(({ stable }, at) => again[at] === stable);
  }
  return new Set(held.map(({ place }) => partitionName(place)));
}
