import { placesOf } from './follow.ts';
import { decodeNote } from './note.ts';
import type { Runtime } from './runtime.ts';
import type { Source } from './source.ts';
import type { Found } from './takeover.ts';

/**
 * Where a group begins in a partition for which it has no offset. `from: latest` means the moment when the group first
 * read the message, not when it first met the partition: else a new partition, version or client would lose whatever
 * was written before a replica picked it up.
 */
export class Beginnings {
  readonly #sources: readonly Source[];
  readonly #runtime: Runtime;
  readonly #byFamily = new Map<string, Promise<number | undefined>>();

  constructor(sources: readonly Source[], runtime: Runtime) {
    this.#sources = sources;
    this.#runtime = runtime;
  }

  async of(found: Found): Promise<{ first: number; since: number | undefined }> {
    const { group, source, place, committed, note, earliest, stable } = found;
    const { broker, clock } = this.#runtime;
    if (source.from === 'earliest' || place.topic !== source.topic) return { first: earliest, since: undefined };
    if (committed) return { first: earliest, since: note?.since ?? clock.now() };
    const asked = this.#byFamily.get(source.family) ?? this.#since(group, source.family);
    this.#byFamily.set(source.family, asked);
    const since = await asked;
    if (since === undefined) return { first: stable, since: clock.now() };
    const [first = stable] = await broker.listOffsets([place], { time: since });
    return { first, since };
  }

  async #since(group: string, family: string): Promise<number | undefined> {
    const { broker } = this.#runtime;
    const topics = this.#sources.flatMap((source) => (source.family === family ? source.topic : []));
    const offsets = await broker.committedOffsets(group, await placesOf(broker, topics), { stable: false });
    const times = offsets.flatMap((committed) => (committed && decodeNote(committed)?.since) ?? []);
    return times.length > 0 ? Math.min(...times) : undefined;
  }
}
