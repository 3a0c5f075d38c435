import type { OffsetQuery } from '../../broker/broker.ts';
import type { InputRecord } from '../../broker/records.ts';

/** What decides whether, and in which order, the records of one transaction or plain write are visible. */
export interface Fate {
  /** Its rank among the cluster's commits. Undefined while it is open, and for ever once it is aborted. */
  committed: number | undefined;
}

export type NewRecord = Omit<InputRecord, 'offset'>;

/** One partition. Transaction markers and aborted records take offsets, as in Kafka. */
export class PartitionLog {
  /** By offset; undefined is a marker. */
  readonly #entries: ({ readonly record: InputRecord; readonly fate: Fate } | undefined)[] = [];
  /** The first offset of each open transaction. */
  readonly #open = new Map<Fate, number>();
  /** Called when the stable end or the start moves. */
  readonly watchers = new Set<() => void>();
  #start = 0;

  get start(): number {
    return this.#start;
  }

  get end(): number {
    return this.#entries.length;
  }

  get stableEnd(): number {
    return Math.min(this.end, ...this.#open.values());
  }

  append(record: NewRecord, fate: Fate): void {
    if (fate.committed === undefined && !this.#open.has(fate)) this.#open.set(fate, this.end);
    this.#entries.push({ record: { offset: this.end, ...record }, fate });
    if (this.#open.size === 0) this.#changed();
  }

  /** Writes the marker of a transaction whose fate is decided. */
  conclude(fate: Fate): void {
    this.#open.delete(fate);
    this.#entries.push(undefined);
    this.#changed();
  }

  dropBefore(offset: number): void {
    this.#start = Math.max(this.#start, Math.min(offset, this.stableEnd));
    this.#changed();
  }

  /** The committed records from one offset up to another. */
  read(from: number, to: number): { record: InputRecord; fate: Fate }[] {
    return this.#entries.slice(from, to).flatMap((entry) => (entry?.fate.committed === undefined ? [] : [entry]));
  }

  offsetAt(query: OffsetQuery): number {
    if (query === 'earliest') return this.start;
    if (query === 'latest') return this.end;
    if (query === 'stable') return this.stableEnd;
    const stable = this.#entries.slice(this.start, this.stableEnd);
    return stable.find((entry) => entry && entry.record.timestamp >= query.time)?.record.offset ?? this.stableEnd;
  }

  #changed(): void {
    for (const watcher of this.watchers) watcher();
  }
}
