import type { BrokerError } from '../broker/errors.ts';
import type { Attempt } from './attempt.ts';
import type { Source } from './source.ts';

/** How an attempt ended. `failed` is a business answer; `cancelled` means that its partition went elsewhere. */
export type Ending = 'handled' | 'failed' | 'retried' | 'dead-lettered' | 'unavailable' | 'cancelled';

/** What the engine tells telemetry. Without an observer none of it is computed. */
export interface Observer {
  /** Runs the attempt, so that a span can be current while it does. */
  around?<Outputs>(attempt: Attempt, run: () => Outputs): Outputs;
  /** Attempts end before their results commit, and may be repeated after a crash. */
  ended?(attempt: Attempt, ending: Ending, error: unknown): void;
  duplicate?(group: string, source: Source, client: string | undefined): void;
  committed?(commit: { group: string; outputs: number; duration: number; error: BrokerError | undefined }): void;
}
