import { createInterface } from 'node:readline';
import { type Deferred, deferred } from '../../src/core/deferred.ts';
import { launch, type RecordToWrite, unwire, type WitnessedRecord, wire } from './witness.ts';

export interface Position {
  readonly topic: string;
  readonly partition: number;
  /** -1 where the group has committed nothing. */
  readonly committed: number;
  readonly end: number;
}

const SETTINGS = {
  'isolation.level': 'read_committed',
  'auto.offset.reset': 'earliest',
  'allow.auto.create.topics': false,
  'fetch.max.wait.ms': 20,
  'max.poll.records': 10_000,
  'batch.size': 131_072,
  'max.request.size': 8 * 2 ** 20,
};

/** Kafka's Java producer, `read_committed` consumer and admin client, in one JVM that many tests can share. */
export class Inspector {
  readonly bootstrap: string;
  readonly #process: ReturnType<typeof launch>;
  readonly #asked = new Map<number, Deferred<unknown>>();
  readonly #lastReads = new Map<string, Promise<unknown>>();
  #requests = 0;

  constructor(bootstrap: string) {
    this.bootstrap = bootstrap;
    this.#process = launch('inspect', bootstrap, SETTINGS).then((process) => {
      createInterface({ input: process.child.stdout }).on('line', (line) => {
        const { id, result, error } = JSON.parse(line);
        if (error) this.#asked.get(id)?.reject(new Error(`Kafka's Java client failed: ${error}`));
        else this.#asked.get(id)?.resolve(result);
        this.#asked.delete(id);
      });
      process.ended.catch((error) => {
        for (const answer of this.#asked.values()) answer.reject(error);
      });
      return process;
    });
  }

  write(records: readonly RecordToWrite[]): Promise<void> {
    return this.#ask('write', { records: records.map(wire) });
  }

  /** What has been committed to the topics under `prefix` since the last call. */
  async read(prefix: string, { awaitOpen = false } = {}): Promise<WitnessedRecord[]> {
    // In turn, or an empty answer could overtake the one that carries the records.
    const ask = () => this.#ask<unknown[]>('read', { name: prefix, awaitOpen });
    const reading = Promise.resolve(this.#lastReads.get(prefix)).then(ask, ask);
    this.#lastReads.set(prefix, reading);
    return (await reading).map(unwire);
  }

  /** For every partition of the topics in which the group has offsets. */
  positions(group: string): Promise<Position[]> {
    return this.#ask('positions', { name: group });
  }

  /** While the group rebalances, no member has partitions. */
  members(group: string): Promise<{ id: string; partitions: number }[]> {
    return this.#ask('members', { name: group });
  }

  transactionalIds(): Promise<string[]> {
    return this.#ask('transactionalIds');
  }

  configure(topic: string, key: string, value: string | number): Promise<void> {
    return this.#ask('configure', { name: topic, key, value });
  }

  /** Adds or removes an ACL that denies writing. */
  forbid(topic: string, principal: string, isForbidden: boolean): Promise<void> {
    return this.#ask('forbid', { name: topic, principal, isForbidden });
  }

  /** Deletes the topics under `prefix`. */
  remove(prefix: string): Promise<void> {
    return this.#ask('remove', { name: prefix });
  }

  async close(): Promise<void> {
    const { child, ended } = await this.#process;
    child.stdin.end();
    await ended;
  }

  async #ask<T>(verb: string, fields: object = {}): Promise<T> {
    const { child } = await this.#process;
    const [id, answer] = [++this.#requests, deferred<unknown>()];
    this.#asked.set(id, answer);
    child.stdin.write(`${JSON.stringify({ id, verb, ...fields })}\n`);
    return answer.promise as Promise<T>;
  }
}
