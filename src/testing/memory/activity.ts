import { setImmediate as nextTurn } from 'node:timers/promises';

/** A client may answer a step with a turn or two of its own before it takes the next. */
const CALM_TURNS = 3;

/** Counts what a cluster's clients have under way. */
export class Activity {
  /** Steps that have begun and not yet taken effect, except those of frozen clients. */
  underWay = 0;
  /** Steps that need nothing but the event loop to move on. */
  #runnable = 0;
  #moves = 0;

  /** A round trip takes one turn of the event loop: no time, but nothing can starve the rest of the process. */
  async turn(): Promise<void> {
    this.#runnable++;
    await nextTurn();
    this.#runnable--;
    this.moved();
  }

  moved(): void {
    this.#moves++;
  }

  async quiet(): Promise<void> {
    for (let calm = 0; calm < CALM_TURNS; ) {
      const moves = this.#moves;
      await nextTurn();
      calm = this.#runnable === 0 && this.#moves === moves ? calm + 1 : 0;
    }
  }
}
