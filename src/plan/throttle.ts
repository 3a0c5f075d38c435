import type { Admin, ConfigAlteration, ConfigEdit, Placement, Refusal, TopicDescription } from '../broker/admin.ts';
import { groupBy } from '../core/group-by.ts';
import { THROTTLED_REPLICAS } from './topic-config.ts';

const RATES = ['leader.replication.throttled.rate', 'follower.replication.throttled.rate'];

/** Config changes that slow a move down, and those that put everything back as it was found. */
export interface Throttle {
  readonly impose: ConfigAlteration[];
  readonly lift: ConfigAlteration[];
}

/** Whatever someone else has throttled, be it a broker's rate or a topic's replicas, stays as they set it. */
export async function throttleFor(
  admin: Admin,
  placements: readonly Placement[],
  topics: ReadonlyMap<string, TopicDescription>,
  rate: number,
): Promise<Throttle> {
  const throttle: Throttle = { impose: [], lift: [] };
  const add = (resource: ConfigAlteration['resource'], pairs: readonly (readonly [ConfigEdit, ConfigEdit])[]): void => {
    if (pairs.length === 0) return;
    throttle.impose.push({ resource, edits: pairs.map(([impose]) => impose) });
    throttle.lift.push({ resource, edits: pairs.map(([, lift]) => lift) });
  };

  const byTopic = groupBy(placements, ({ topic }) => topic);
  const configs = await admin.topicConfigs([...byTopic.keys()], new Set());
  let copies = false;
  for (const [topic, moves] of byTopic) {
    const sources: string[] = [];
    const targets: string[] = [];
    for (const { partition, replicas } of moves) {
      const present = topics.get(topic)?.partitions[partition]?.replicas ?? [];
      const added = replicas.filter((id) => !present.includes(id));
      if (added.length > 0) sources.push(...present.map((id) => `${partition}:${id}`));
      targets.push(...added.map((id) => `${partition}:${id}`));
    }
    copies ||= targets.length > 0;
    const pairs = THROTTLED_REPLICAS.flatMap((key) =>
      listEdits(key, key.startsWith('leader') ? sources : targets, configs.get(topic)?.get(key)?.value),
    );
    add({ topic }, pairs);
  }
  if (!copies) return throttle;

  for (const { id } of (await admin.describeCluster()).brokers) {
    const config = await admin.brokerConfig(id);
    const unset = RATES.filter((key) => !config.get(key)?.override);
    add(
      { broker: id },
      unset.map((key) => [
        { operation: 'set', key, value: String(rate) },
        { operation: 'reset', key },
      ]),
    );
  }
  return throttle;
}

function listEdits(key: string, wanted: string[], present: string | null | undefined): [ConfigEdit, ConfigEdit][] {
  const theirs = present ? present.split(',') : [];
  const value = wanted.filter((entry) => !theirs.includes(entry)).join(',');
  if (value === '' || present === '*') return [];
  if (theirs.length === 0) {
    return [
      [
        { operation: 'set', key, value },
        { operation: 'reset', key },
      ],
    ];
  }
  return [
    [
      { operation: 'append', key, value },
      { operation: 'subtract', key, value },
    ],
  ];
}

export async function firstRefusal(
  admin: Admin,
  alterations: readonly ConfigAlteration[],
): Promise<Refusal | undefined> {
  return (await admin.alterConfigs(alterations)).find(Boolean);
}
