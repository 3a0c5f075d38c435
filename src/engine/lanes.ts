import type { Task } from './task.ts';

/** Order per key within a partition: each key's unfinished tasks form a chain, and only its first may run. */
export class Lanes {
  readonly #lastOf = new Map<string, Task>();

  /** True if nothing is ahead of the task. */
  enter(task: Task): boolean {
    const { key } = task.record;
    if (key === null) return true;
    // Only a key with bytes above ASCII comes as a buffer, so its Latin-1 reading equals no other key.
    const lane = typeof key === 'string' ? key : key.toString('latin1');
    const last = this.#lastOf.get(lane);
    task.lane = lane;
    this.#lastOf.set(lane, task);
    if (last) last.follower = task;
    return last === undefined;
  }

  /** The task whose turn it now is. */
  leave(task: Task): Task | undefined {
    const { lane, follower } = task;
    if (lane !== undefined && !follower) this.#lastOf.delete(lane);
    task.follower = undefined;
    return follower;
  }
}
