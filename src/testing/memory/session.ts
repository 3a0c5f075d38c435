import { BrokerError } from '../../broker/errors.ts';
import { type Clock, sleep } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { Activity } from './activity.ts';
import type { GroupCoordinator } from './group-coordinator.ts';
import type { Link, Step } from './link.ts';
import type { Topics } from './topics.ts';
import type { TransactionCoordinator } from './transaction-coordinator.ts';

const BACK_OFF = 100;

/** The cluster's side of things. */
export interface Server {
  readonly clock: Clock;
  readonly activity: Activity;
  readonly topics: Topics;
  readonly transactions: TransactionCoordinator;
  group(groupId: string): GroupCoordinator;
  newMemberId(): string;
}

/** What the parts of one connection share: the way to the cluster, and their end. */
export class Session {
  readonly server: Server;
  readonly pulseListeners = new Set<() => void>();
  /** What to do on closing. */
  readonly parts = new Set<() => void>();
  readonly #link: Link | undefined;
  /** Each ends a wait. */
  readonly #waits = new Set<() => void>();
  #beating = true;
  #closed = false;

  constructor(server: Server, link: Link | undefined) {
    this.server = server;
    this.#link = link;
    link?.onPulse((beating) => {
      this.#beating = beating;
      server.activity.underWay += beating ? this.#waits.size : -this.#waits.size;
      for (const listener of this.pulseListeners) listener();
    });
  }

  get beating(): boolean {
    return this.#beating;
  }

  /** The caller carries the step out as soon as this resolves. */
  step(step: Step): Promise<void> {
    const turn = this.server.activity.turn();
    return this.wait(turn.then(() => (this.#closed ? undefined : this.#link?.before(step))));
  }

  /** After a failure, which would otherwise be repeated without end within one instant. */
  backOff(): Promise<void> {
    return this.wait(sleep(this.server.clock, BACK_OFF)).catch(() => {});
  }

  /** Counts as work under way, and rejects if the connection is closed first. */
  wait(awaited: Promise<void>): Promise<void> {
    if (this.#closed) return Promise.reject(closedError());
    const { activity } = this.server;
    return new Promise((resolve, reject) => {
      const finish = (settle: () => void): void => {
        if (this.#waits.delete(interrupt) && this.#beating) activity.underWay--;
        activity.moved();
        settle();
      };
      const interrupt = (): void => finish(() => reject(closedError()));
      this.#waits.add(interrupt);
      if (this.#beating) activity.underWay++;
      awaited.then(
        () => finish(resolve),
        (error: unknown) => finish(() => reject(asBrokerError(error))),
      );
    });
  }

  close(): void {
    this.#closed = true;
    for (const end of [...this.parts, ...this.#waits]) end();
  }
}

export function closedError(): BrokerError {
  return new BrokerError('retry', 'closed', 'The connection is closed.');
}

export function asBrokerError(cause: unknown): BrokerError {
  return cause instanceof BrokerError ? cause : new BrokerError('retry', 'unexpected', messageOf(cause), { cause });
}
