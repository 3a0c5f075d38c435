import type { OutputRecord, PackedInput } from '../../broker/records.ts';
import type { Bytes, Header } from '../../core/bytes.ts';

const MiB = 2 ** 20;
/** The bytes of records at which a batch is full: what one partition of a batch handler may take. */
export const LARGEST_BATCH = 24 * MiB;

/**
 * Bytes that a service's partitions share. Half is divided evenly, so that a stalled partition cannot starve the
 * others; the other half goes to whoever is busy.
 */
export class MemoryBudget {
  used = 0;
  holders = 0;
  readonly #half: number;
  readonly #most: number;

  constructor(total: number, mostForOne: number) {
    this.#half = total / 2;
    this.#most = mostForOne;
  }

  /** A holder's part of the even half. */
  get share(): number {
    return Math.min(this.#most, this.#half / Math.max(1, this.holders));
  }

  /** What one holder may have just now. */
  get room(): number {
    return this.used < this.#half ? this.#most : this.share;
  }

  /** Whether a holder of `own` bytes may take one more record, of any size. One that holds batches may have more. */
  allows(own: number, holdsBatches = false): boolean {
    if (!holdsBatches) return own < this.room;
    return own < this.#half / (this.used < this.#half ? 1 : Math.max(1, this.holders));
  }
}

/** All the record bytes that a service holds, whatever its backlog. */
export class Memory {
  /** Read, and not yet taken. */
  readonly fetched = new MemoryBudget(48 * MiB, 8 * MiB);
  /** Waiting or running. */
  readonly taken = new MemoryBudget(2 * LARGEST_BATCH, 8 * MiB);
  /** Finished, with their outputs, and not yet committed. */
  readonly uncommitted = new MemoryBudget(48 * MiB, 4 * MiB);

  countPartitions(change: number): void {
    for (const budget of [this.fetched, this.taken, this.uncommitted]) budget.holders += change;
  }
}

interface Sized {
  readonly key: Bytes | null;
  readonly value: Bytes | null;
  readonly headers: readonly Header[];
}

/** Roughly what a record takes in memory, with the objects around its bytes. */
export function footprint({ key, value, headers }: Sized): number {
  let bytes = 256 + (key?.length ?? 0) + (value?.length ?? 0);
  for (let index = 0; index < headers.length; index++) {
    const header = headers[index] as Header;
    bytes += 64 + header[0].length + (header[1]?.length ?? 0);
  }
  return bytes;
}

/** For an output that has been through `Broker.pack`. */
export function outputFootprint(output: OutputRecord): number {
  return output.size === undefined ? footprint(output) : 256 + output.size;
}

export function packedFootprint({ size }: PackedInput): number {
  return 96 + size;
}
