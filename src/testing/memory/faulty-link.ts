import { BrokerError, type Remedy } from '../../broker/errors.ts';
import type { Clock, Timer } from '../../core/clock.ts';
import { type Deferred, deferred } from '../../core/deferred.ts';
import type { Link, Step } from './link.ts';

/** Delays a step by resolving late, and fails it by throwing a {@link BrokerError}. It may also crash or freeze. */
export type StepHook = (step: Step) => void | Promise<void>;

/** For `cluster.connect(link)`: a client's connection, with everything that can go wrong with it or its process. */
export class FaultyLink implements Link {
  hook: StepHook | undefined;
  readonly #listeners: ((beating: boolean) => void)[] = [];
  #frozen: Deferred<void> | undefined;
  #crashed = false;

  constructor(hook?: StepHook) {
    this.hook = hook;
  }

  async before(step: Step): Promise<void> {
    await this.#running();
    try {
      await this.hook?.(step);
    } finally {
      await this.#running();
    }
  }

  async #running(): Promise<void> {
    while (this.#frozen) await this.#frozen.promise;
  }

  onPulse(listener: (beating: boolean) => void): void {
    this.#listeners.push(listener);
  }

  /** No call moves on and no heartbeat is sent, while transactions and sessions time out on the cluster's clock. */
  freeze(): void {
    if (this.#frozen) return;
    this.#frozen = deferred();
    for (const listener of this.#listeners) listener(false);
  }

  /** Calls go on in the order in which they stalled, so a commit can come before the news of an expulsion. */
  thaw(): void {
    if (this.#crashed || !this.#frozen) return;
    this.#frozen.resolve();
    this.#frozen = undefined;
    for (const listener of this.#listeners) listener(true);
  }

  /** Frozen for ever: no call ever settles. */
  crash(): void {
    this.#crashed = true;
    this.freeze();
  }

  /** The clock as the linked process sees it: timers that fall due while it is frozen fire when it thaws. */
  processClock(clock: Clock): Clock {
    const after = (delay: number, callback: () => void): Timer => {
      let cancelled = false;
      const fire = (): void => {
        if (this.#frozen) void this.#frozen.promise.then(fire);
        else if (!cancelled) callback();
      };
      const timer = clock.after(delay, fire);
      return {
        cancel() {
          cancelled = true;
          timer.cancel();
        },
      };
    };
    return { now: () => clock.now(), after };
  }
}

/** An error for a hook to throw. */
export function injectedFault(remedy: Remedy, step: Step): BrokerError {
  const refused = step.name === 'produce' && (remedy === 'withhold' || remedy === 'configure') ? step.records : [];
  return new BrokerError(remedy, 'injected-fault', `A fault was injected at ${step.name}.`, { refused });
}
