import type { Task } from './task.ts';

export interface Lane {
  readonly key: string;
  /** Cleared at the end: a map's outgrown tables keep their values alive for long, and a task is a lot to keep. */
  last: Task | undefined;
}

/** Order per key within a partition: each key's unfinished tasks form a chain, and only its first may run. */
export class Lanes {
  readonly #lanes = new Map<string, Lane>();

  /** True if nothing is ahead of the task. */
  enter(task: Task): boolean {
    const { key } = task.record;
    if (key === null) return true;
    // Only a key with bytes above ASCII comes as a buffer, so its Latin-1 reading equals no other key.
    const text = typeof key === 'string' ? key : key.toString('latin1');
    const lane = this.#lanes.get(text);
    task.lane = lane ?? { key: text, last: undefined };
    if (lane?.last) lane.last.follower = task;
    else this.#lanes.set(text, task.lane);
    task.lane.last = task;
    return lane === undefined;
  }

  /** The task whose turn it now is. */
  leave(task: Task): Task | undefined {
    const { lane, follower } = task;
    if (lane && !follower) {
      this.#lanes.delete(lane.key);
      lane.last = undefined;
    }
    task.follower = undefined;
    return follower;
  }
}
