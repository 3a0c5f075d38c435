import type { Extent } from '../../broker/admin.ts';

/** What an earlier call saw of a topic. Times are epoch milliseconds. */
export interface Sighting {
  /** A topic made again under the same name does not inherit the evidence. */
  readonly topicId: string;
  readonly ends: readonly number[];
  /** When these end offsets were first seen. */
  readonly seenAt: number;
  /** When other end offsets were seen, if ever: something was written after that, whatever its timestamp says. */
  readonly writtenAfter?: number | undefined;
}

export interface Idleness {
  /** `active`: written to within the idle time. `unproven`: nothing says either way. */
  readonly verdict: 'idle' | 'active' | 'unproven';
  /** The newest timestamp that the topic still holds. */
  readonly lastWrite: number | undefined;
  /** To keep for the next call. The earlier one itself, where nothing has changed. */
  readonly sighting: Sighting;
}

/** Whether a topic has had no writes for `idle` ms. A pure function. */
export function judgeIdleness(
  topic: { readonly id: string; readonly extents: readonly Extent[] },
  earlier: Sighting | undefined,
  { now, idle }: { readonly now: number; readonly idle: number },
): Idleness {
  const ends = topic.extents.map(({ end }) => end);
  const known = earlier?.topicId === topic.id ? earlier : undefined;
  const unmoved = known && ends.every((end, partition) => end === (known.ends[partition] ?? 0));
  const sighting = unmoved ? known : { topicId: topic.id, ends, seenAt: now, writtenAfter: known?.seenAt };
  const times = topic.extents.flatMap(({ newest }) => newest ?? []);
  const lastWrite = times.length > 0 ? times.reduce((a, b) => Math.max(a, b)) : undefined;
  const since = now - idle;
  const result = (verdict: Idleness['verdict']): Idleness => ({ verdict, lastWrite, sighting });

  // Offsets outrank timestamps, which are whatever the producer said.
  if (sighting.seenAt <= since) return result('idle');
  const { writtenAfter = Number.NEGATIVE_INFINITY } = sighting;
  if (writtenAfter > since || (lastWrite !== undefined && lastWrite > since)) return result('active');
  // Timestamps prove it only where no partition has lost its last record. A topic with none may be brand new.
  const erased = topic.extents.some(({ end, newest }) => end > 0 && newest === undefined);
  return result(erased || lastWrite === undefined || lastWrite < writtenAfter ? 'unproven' : 'idle');
}
