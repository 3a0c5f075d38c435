import { balance, type Placement } from './balance.ts';
import type { GroupTopic } from './group.ts';
import { partitionName, type TopicPartition } from './records.ts';

export interface Subscription {
  readonly memberId: string;
  readonly topics: readonly GroupTopic[];
  /** What it is working on, as of `generationId`. */
  readonly owned: readonly TopicPartition[];
  readonly generationId: number;
}

/** Partitions that move together. */
interface Unit extends Placement {
  readonly partitions: readonly TopicPartition[];
}

/**
 * Every member's partitions for the next generation: as even as the subscriptions allow, with few moves.
 *
 * A unit that changes hands goes to nobody for now. Its owner finds it missing, lets go and joins again, and the
 * round after that hands it over. The result does not depend on the order of the members.
 */
export function assign(
  members: readonly Subscription[],
  partitionCounts: ReadonlyMap<string, number>,
): Map<string, TopicPartition[]> {
  const sorted = members.toSorted((a, b) => (a.memberId < b.memberId ? -1 : 1));
  const claims = claimsOf(sorted);
  const claimants = (partition: TopicPartition): string[] => claims.get(partitionName(partition)) ?? [];
  const units = unitsOf(sorted, partitionCounts, (partition) => claimants(partition)[0]);
  const assignment = new Map(sorted.map(({ memberId }) => [memberId, [] as TopicPartition[]]));

  for (const [unit, member] of balance(units)) {
    const contested = unit.partitions.some((partition) => claimants(partition).some((other) => other !== member));
    const granted = unit.partitions.filter((partition) => !contested || claimants(partition)[0] === member);
    assignment.get(member)?.push(...granted);
  }
  return assignment;
}

/** Who claims each partition, the latest generation first: an older claim is from a member that missed a round. */
function claimsOf(members: readonly Subscription[]): Map<string, string[]> {
  const claims = new Map<string, string[]>();
  for (const { memberId, owned } of members.toSorted((a, b) => b.generationId - a.generationId)) {
    for (const name of owned.map(partitionName)) claims.set(name, [...(claims.get(name) ?? []), memberId]);
  }
  return claims;
}

function unitsOf(
  members: readonly Subscription[],
  partitionCounts: ReadonlyMap<string, number>,
  ownerOf: (partition: TopicPartition) => string | undefined,
): Unit[] {
  const readers = members.map(({ memberId, topics }) => ({ memberId, reads: new Set(topics.map((t) => t.topic)) }));
  const units: Unit[] = [];
  for (const [family, bundle] of bundlesOf(members).entries()) {
    const countOf = (topic: string): number => partitionCounts.get(topic) ?? 0;
    for (let partition = 0; partition < Math.max(...bundle.map(countOf)); partition++) {
      // During a deployment nobody may read a whole bundle. It is then split as little as possible, not left unread.
      for (let left = bundle.filter((topic) => partition < countOf(topic)); left.length > 0; ) {
        const shares = readers.map(({ reads }) => left.filter((topic) => reads.has(topic)));
        const topics = shares.reduce((most, share) => (share.length > most.length ? share : most));
        const candidates = readers.filter(({ reads }) => topics.every((t) => reads.has(t))).map((r) => r.memberId);
        const partitions = topics.map((topic) => ({ topic, partition }));
        const owner = partitions.map(ownerOf).find((id) => id !== undefined && candidates.includes(id));
        units.push({ family, partitions, candidates, owner });
        left = left.filter((topic) => !topics.includes(topic));
      }
    }
  }
  return units;
}

/** The topics of each bundle. Where members put one topic in different bundles, those count as one. */
function bundlesOf(members: readonly Subscription[]): string[][] {
  const mergedInto = new Map<string, string>();
  const rootOf = (bundle: string): string => {
    const parent = mergedInto.get(bundle);
    return parent === undefined ? bundle : rootOf(parent);
  };
  const bundleOf = new Map<string, string>();
  for (const { topic, bundle } of members.flatMap(({ topics }) => topics)) {
    const known = rootOf(bundleOf.get(topic) ?? bundle);
    if (known !== rootOf(bundle)) mergedInto.set(rootOf(bundle), known);
    bundleOf.set(topic, known);
  }
  const bundles = new Map<string, string[]>();
  for (const [topic, bundle] of [...bundleOf].sort(([a], [b]) => (a < b ? -1 : 1))) {
    bundles.set(rootOf(bundle), [...(bundles.get(rootOf(bundle)) ?? []), topic]);
  }
  return [...bundles.values()];
}
