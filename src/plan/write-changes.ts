import type { Admin, ConfigAlteration, Refusal, Refusals, WriteOptions } from '../broker/admin.ts';
import { groupBy } from '../core/group-by.ts';
import type { Change, ConfigChange, PartitionChange, TopicCreation } from './plan.ts';

/** The changes that the cluster turned down. */
export type Refused = Map<Change, Refusal>;

export function refusedOf(changes: readonly Change[], refusals: Refusals): Refused {
  const refused: Refused = new Map();
  changes.forEach((change, index) => {
    const refusal = refusals[index];
    if (refusal) refused.set(change, refusal);
  });
  return refused;
}

export async function createTopics(
  admin: Admin,
  changes: readonly TopicCreation[],
  options: WriteOptions,
): Promise<Refused> {
  return refusedOf(changes, await admin.createTopics(changes, options));
}

export async function growTopics(
  admin: Admin,
  changes: readonly PartitionChange[],
  options: WriteOptions,
): Promise<Refused> {
  const topics = changes.map(({ name, to }) => ({ name, partitions: to }));
  return refusedOf(changes, await admin.growTopics(topics, options));
}

/**
 * A topic's keys are tried together, since some are valid only together. Where that is refused they are taken one at
 * a time, so that an impossible value does not hold up a valid one.
 */
export async function alterConfigs(
  admin: Admin,
  changes: readonly ConfigChange[],
  { validateOnly }: WriteOptions,
): Promise<Refused> {
  const refused: Refused = new Map();
  const byTopic = [...groupBy(changes, ({ name }) => name)];
  const together = await admin.alterConfigs(
    byTopic.map(([topic, edits]) => alteration(topic, edits)),
    { validateOnly },
  );
  const doubtful = byTopic.filter((_, index) => together[index]).map(([, edits]) => edits);
  // One request may name a topic only once.
  for (let round = 0; ; round++) {
    const singles = doubtful.flatMap((edits) => edits[round] ?? []);
    if (singles.length === 0) return refused;
    const alone = await admin.alterConfigs(
      singles.map((edit) => alteration(edit.name, [edit])),
      { validateOnly },
    );
    for (const [change, refusal] of refusedOf(singles, alone)) refused.set(change, refusal);
  }
}

function alteration(topic: string, changes: readonly ConfigChange[]): ConfigAlteration {
  return {
    resource: { topic },
    edits: changes.map(({ key, to }) =>
      to === null ? { operation: 'reset', key } : { operation: 'set', key, value: to },
    ),
  };
}
