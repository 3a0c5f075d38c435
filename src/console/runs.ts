import { systemClock, within } from '../core/clock.ts';
import { MillraceError, messageOf } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import { SECOND } from '../core/units.ts';
import type { DeadLetters } from '../operations/dead-letters/dead-letters.ts';
import { type ResolveReport, resolveDeadLetters } from '../operations/dead-letters/resolve.ts';
import type { ResolveRequest } from './bodies.ts';

/** A report without its ids, of which there may be a hundred thousand. */
export interface Summary {
  readonly resolved: number;
  readonly left: number;
  /** The first few reasons. */
  readonly skipped: readonly { readonly reason: string; readonly count: number }[];
}

/** One redrive or discard. It is under way until it has a `summary` or a `problem`. */
export interface Run {
  readonly id: string;
  readonly action: ResolveRequest['action'];
  readonly by: string;
  done: number;
  total: number | null;
  summary: Summary | null;
  problem: string | null;
}

/** A redrive may take hours at a low rate. So it belongs to the server, and every open page can watch and stop it. */
export class Runs {
  latest: Run | null = null;
  readonly #index: DeadLetters;
  #underWay: { readonly ended: Promise<void>; readonly stop: AbortController } | undefined;

  constructor(index: DeadLetters) {
    this.#index = index;
  }

  async preview(request: ResolveRequest): Promise<Summary> {
    return summaryOf(await resolveDeadLetters(this.#index, { ...request, dryRun: true }));
  }

  /** A short run has ended when this returns. */
  async start(request: ResolveRequest): Promise<Run> {
    if (this.#underWay) {
      throw new MillraceError('run-under-way', `${this.latest?.by} is resolving dead letters in this console.`, {
        next: 'Wait for that to end, or stop it.',
      });
    }
    const { action, by } = request;
    const run: Run = { id: crypto.randomUUID(), action, by, done: 0, total: null, summary: null, problem: null };
    const stop = new AbortController();
    const ended = this.#perform(run, request, stop.signal);
    [this.latest, this.#underWay] = [run, { ended, stop }];
    await within(systemClock, SECOND, ended);
    return run;
  }

  async stop(): Promise<Run | null> {
    this.#underWay?.stop.abort();
    await this.#underWay?.ended;
    return this.latest;
  }

  async #perform(run: Run, request: ResolveRequest, signal: AbortSignal): Promise<void> {
    const onProgress = (done: number, total: number): void => void Object.assign(run, { done, total });
    try {
      run.summary = summaryOf(await resolveDeadLetters(this.#index, { ...request, signal, onProgress }));
    } catch (error) {
      run.problem = messageOf(error);
    }
    this.#underWay = undefined;
  }
}

function summaryOf({ resolved, skipped, left }: ResolveReport): Summary {
  const reasons = [...groupBy(skipped, ({ reason }) => reason)].map(([reason, { length }]) => ({
    reason,
    count: length,
  }));
  return { resolved: resolved.length, left, skipped: reasons.sort((a, b) => b.count - a.count).slice(0, 5) };
}
