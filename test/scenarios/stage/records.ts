import { expect } from 'vitest';
import { headerOf, type WitnessedRecord } from '../../support/witness.ts';
import { type Order, range } from './catalog.ts';

/** A committed record, as Kafka's Java consumer read it. */
export interface Seen extends WitnessedRecord {
  readonly body: Order;
  header(name: string): string | undefined;
  /** Every value of a header that may be repeated. */
  every(name: string): string[];
}

export function seenOf(record: WitnessedRecord): Seen {
  return {
    ...record,
    get body() {
      return JSON.parse(String(record.value));
    },
    header: (name) => headerOf(record, name),
    every: (name) => record.headers.filter(([key]) => key === name).map(([, value]) => String(value)),
  };
}

export function numbersOf(records: readonly Seen[]): number[] {
  return records.map(({ body }) => body.n).sort((a, b) => a - b);
}

/** The records are those of orders 0 up to `count`: none lost, none twice, and each account's in order. */
export function expectEachOnceInOrder(records: readonly Seen[], count: number): void {
  const [times, latest] = [new Map<number, number>(), new Map<string, number>()];
  const overtaken: number[] = [];
  for (const { n, account } of records.map(({ body }) => body)) {
    times.set(n, (times.get(n) ?? 0) + 1);
    if (n < (latest.get(account) ?? -1)) overtaken.push(n);
    latest.set(account, n);
  }
  const lost = range(0, count).filter((n) => !times.has(n));
  const duplicated = [...times.keys()].filter((n) => times.get(n) !== 1);
  expect({ lost, duplicated, overtaken }).toEqual({ lost: [], duplicated: [], overtaken: [] });
  expect(records).toHaveLength(count);
}
