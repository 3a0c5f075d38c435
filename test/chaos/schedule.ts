import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster } from '../support/clusters.ts';
import { FAULTS, type FaultName } from './faults.ts';
import { Dice } from './random.ts';
import type { Replica } from './replicas.ts';

export interface ScheduleOptions {
  readonly seed: number;
  readonly faults: number;
  readonly kinds: readonly FaultName[];
  /** Milliseconds from the start of one fault to that of the next. Most last longer, so they overlap. */
  readonly interval: number;
  readonly cluster: Cluster;
  readonly replicas: readonly Replica[];
  readonly signal: AbortSignal;
  /** The share of the expected outputs that has been seen, from 0 to 1. */
  done(): number;
  log(line: string): void;
}

/** How many faults the outputs may fall behind the input, and how long the next fault then waits for them at most. */
const LEAD = 2;
const CATCH_UP = 10_000;

/** Deals the kinds of fault like cards, so that even a short run meets each, and lets one at a time hit each victim. */
export class Schedule {
  /** How many of each kind have begun. */
  readonly dealt: Partial<Record<FaultName, number>> = {};
  readonly #options: ScheduleOptions;
  #begun = 0;
  #lastBegan = Date.now();

  constructor(options: ScheduleOptions) {
    this.#options = options;
  }

  /** From 0 to 1. The input follows it, so that every fault meets traffic however slow the machine is. */
  get progress(): number {
    const { faults, interval } = this.#options;
    return (this.#begun + Math.min(1, (Date.now() - this.#lastBegan) / interval)) / (faults + 1);
  }

  async run(): Promise<void> {
    const { seed, faults, kinds, cluster, replicas, signal } = this.#options;
    const dice = new Dice(seed, 0);
    const busy = new Map<Replica | Cluster, Promise<void>>();
    let [deck, victims]: [FaultName[], Replica[]] = [[], []];
    for (let number = 1; number <= faults; number++) {
      await this.#untilDue(number);
      if (deck.length === 0) deck = dice.shuffle(kinds);
      if (victims.length === 0) victims = dice.shuffle(replicas);
      const [kind, replica] = [deck.pop() as FaultName, victims.pop() as Replica];
      const victim = kind === 'kill-broker' ? cluster : replica;
      await busy.get(victim);
      if (signal.aborted) break;
      const fault = this.#inflict(number, kind, replica);
      // Its failure is thrown where it is next awaited.
      fault.catch(() => {});
      busy.set(victim, fault);
    }
    await Promise.all(busy.values());
  }

  /** Faults that came faster than the system recovers would hit idle replicas, and leave the work for a calm end. */
  async #untilDue(number: number): Promise<void> {
    const { faults, interval, signal, done } = this.#options;
    const isBehind = (): boolean => done() <= Math.max(0, number - LEAD) / (faults + 1);
    for (let waited = 0; !signal.aborted; waited += 50) {
      if (waited >= interval + (isBehind() ? CATCH_UP : 0)) return;
      await delay(50);
    }
  }

  async #inflict(number: number, kind: FaultName, replica: Replica): Promise<void> {
    const { seed, faults, cluster, log } = this.#options;
    const name = `fault ${number}/${faults} ${kind}${kind === 'kill-broker' ? '' : ` ${replica.name}`}`;
    const details: string[] = [];
    this.#begun++;
    this.#lastBegan = Date.now();
    this.dealt[kind] = (this.dealt[kind] ?? 0) + 1;
    log(name);
    await FAULTS[kind]({ dice: new Dice(seed, number), replica, cluster, tell: (detail) => details.push(detail) });
    log(`${name} is over${details.length > 0 ? ` (${details.join('; ')})` : ''}`);
  }
}
