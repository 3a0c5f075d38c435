import { setImmediate } from 'node:timers';
import { BrokerError } from '../../broker/errors.ts';
import type { CommittedOffset, Generation, Group } from '../../broker/group.ts';
import type { OutputRecord } from '../../broker/records.ts';
import { sleep, type Timer } from '../../core/clock.ts';
import type { Runtime } from '../runtime.ts';
import { backOffDelay } from '../support/back-off.ts';
import type { CommitBuffer, PartitionCommit } from './commit-buffer.ts';
import type { PlainWrites } from './plain-writes.ts';
import { MOST_BYTES, needsNewProducer, type Transactions } from './transactions.ts';

export interface CommitterOptions {
  readonly groupId: string;
  readonly runtime: Runtime;
  /** Without transactions, `plainWrites` stores the records, and then the offsets are committed on their own. */
  readonly transactions: Transactions | undefined;
  readonly plainWrites: PlainWrites | undefined;
  group(): Group;
  /** The broker holds a note that this replica did not expect, so these partitions must be taken over again. */
  reload(buffers: readonly CommitBuffer[]): void;
  /** The broker allows less metadata than this many characters. */
  shorten(refusedLength: number): void;
  warn(error: BrokerError): void;
  fail(error: unknown): void;
}

/** All of a transaction's notes become one record batch on the broker, which must stay under 1 MiB. */
const MOST_NOTE_BYTES = 500 * 2 ** 10;
const BLOCKED_FOR = 2000;
/** Milliseconds for which a backlog's results may wait for more. */
const LINGER = 100;

/**
 * Writes whatever one group has finished, in one transaction at a time: at once when idle, and under load all that
 * finished during the last one and a short wait.
 */
export class Committer {
  readonly #options: CommitterOptions;
  /** In the order they changed, so that none waits for ever when a transaction cannot take them all. */
  readonly #changed = new Set<CommitBuffer>();
  readonly #blocked = new Set<Timer>();
  #isLooping = false;
  #isClosed = false;
  #transaction: Promise<void> | undefined;
  #failures = 0;
  #pause: AbortController | undefined;

  constructor(options: CommitterOptions) {
    this.#options = options;
  }

  /** True while it is committing. False during the back-off after a failure. */
  get isBusy(): boolean {
    return this.#isLooping && this.#pause === undefined;
  }

  /** The buffer goes into the next transaction that has room for it. */
  commitSoon(buffer: CommitBuffer): void {
    this.#changed.add(buffer);
    if (this.#isLooping) return;
    this.#isLooping = true;
    void this.#loop();
  }

  /** Resolves when the transaction under way, if any, has a known outcome. */
  async settled(): Promise<void> {
    await this.#transaction;
  }

  /** Ends the back-off, since a commit that the old generation failed may succeed in the new one. */
  groupChanged(): void {
    this.#pause?.abort();
  }

  close(): void {
    this.#isClosed = true;
    this.#pause?.abort();
    for (const timer of this.#blocked) timer.cancel();
  }

  async #loop(): Promise<void> {
    try {
      while (this.#changed.size > 0 && !this.#isClosed) {
        const since = this.#options.runtime.clock.now();
        // What finishes in this turn of the event loop shares the transaction.
        do await new Promise(setImmediate);
        while (this.#lingers(since));
        const generation = this.#options.group().generation;
        // No `await` may come between reading the generation and each buffer's `isAssigned`. The broker accepts the
        // generation only while it is current, and until then no other member can have been given these partitions.
        const parts = this.#beginCommits();
        if (parts.length === 0 || this.#isClosed) continue;
        const transaction = this.#commit(parts, generation);
        this.#transaction = transaction.catch(() => {});
        await transaction;
        if (this.#failures > 0 && generation === this.#options.group().generation) await this.#wait(this.#failures);
      }
    } catch (error) {
      this.close();
      this.#options.fail(error);
    }
    this.#isLooping = false;
  }

  /**
   * A transaction costs the brokers much the same for ten results as for a thousand. So while handlers work off a backlog
   * without a pause, results wait for more. One from a partition that has caught up ends the wait for all.
   */
  #lingers(since: number): boolean {
    const { clock, scheduler } = this.#options.runtime;
    return scheduler.isBusy && clock.now() - since < LINGER && [...this.#changed].every(({ mayWait }) => mayWait);
  }

  #beginCommits(): PartitionCommit[] {
    const parts: PartitionCommit[] = [];
    const room = this.#options.transactions?.room ?? MOST_BYTES;
    let [bytes, noteBytes] = [0, 0];
    for (const buffer of this.#changed) {
      if (noteBytes >= MOST_NOTE_BYTES) break;
      if (bytes >= room && buffer.hasResults) continue;
      this.#changed.delete(buffer);
      if (!buffer.isAssigned || buffer.isBlocked) continue;
      const part = buffer.beginCommit();
      parts.push(part);
      bytes += part.bytes;
      noteBytes += part.commit.metadata.length + part.commit.topic.length + this.#options.groupId.length + 64;
    }
    return parts;
  }

  async #commit(parts: readonly PartitionCommit[], generation: Generation | undefined): Promise<void> {
    const { groupId, runtime, transactions } = this.#options;
    const offsets = parts.map(({ commit }) => commit);
    const records: OutputRecord[] = [];
    for (const { results } of parts)
      for (const { outputs } of results) for (const record of outputs) records.push(record);
    const outputs = records.length;
    for (const { bookkeeping, state } of parts) {
      for (const record of state?.records.keys() ?? []) records.push(record);
      for (const record of bookkeeping) records.push(record);
    }
    const bytes = parts.reduce((sum, part) => sum + part.bytes, 0);
    const began = runtime.clock.now();
    let error: BrokerError | undefined;
    try {
      // The broker would accept offsets with no generation, from anyone.
      if (!generation) throw new BrokerError('rejoin', 'not-a-member', `This replica is not in the group ${groupId}.`);
      if (transactions) await transactions.transact(records, bytes, { groupId, generation, offsets });
      else {
        if (records.length > 0) await this.#options.plainWrites?.write(records);
        await this.#options.group().commit(generation, offsets);
      }
    } catch (thrown) {
      if (!(thrown instanceof BrokerError)) throw thrown;
      error = thrown;
    }
    const duration = runtime.clock.now() - began;
    runtime.observer?.committed?.({ group: groupId, outputs, duration, error });
    this.#failures = error ? this.#failures + 1 : 0;
    if (error) await this.#recover(parts, error);
    else for (const part of parts) part.buffer.confirmCommit(part);
  }

  /** Acts on the error's `remedy`. Unless the outcome is unknown, the results go back into their buffers. */
  async #recover(parts: readonly PartitionCommit[], error: BrokerError): Promise<void> {
    if (this.#isClosed) return;
    this.#options.warn(error);
    if (needsNewProducer(error)) return this.#findOutcome(parts);
    for (const part of parts) part.buffer.abortCommit(part);
    if (error.remedy === 'shorten')
      this.#options.shorten(Math.max(...parts.map(({ commit }) => commit.metadata.length)));
    if (error.refused.length === 0) return;
    const refused = new Set(error.refused);
    for (const part of parts) {
      if (part.buffer.isAssigned && !part.buffer.replaceRefused(part, refused, error)) this.#block(part.buffer);
    }
    // The refused records are replaced or blocked, so the next commit needs no back-off.
    this.#failures = 0;
  }

  /**
   * Finds out whether a transaction with an unknown outcome has committed. Opening a new producer makes the broker
   * finish or abort it, and then the committed notes are read. Each note has a new serial number. If the broker has the
   * new note, the transaction committed. If it has the previous one, it never will. Running handlers go on either way.
   */
  async #findOutcome(parts: readonly PartitionCommit[]): Promise<void> {
    const { groupId, runtime, transactions } = this.#options;
    for (let failures = 1; !this.#isClosed; failures++) {
      try {
        await transactions?.open();
        const ours = parts.filter(({ buffer }) => buffer.isAssigned);
        const places = ours.map(({ buffer }) => buffer.place);
        const stable = ours.length > 0 ? await runtime.broker.committedOffsets(groupId, places) : [];
        const unexplained = ours.filter((part, index) => {
          if (isSame(stable[index], part.commit)) part.buffer.confirmCommit(part);
          else if (isSame(stable[index], part.buffer.committed)) part.buffer.abortCommit(part);
          else return part.buffer.isAssigned;
          return false;
        });
        if (unexplained.length > 0) this.#options.reload(unexplained.map(({ buffer }) => buffer));
        if (this.#failures === 1) this.#failures = 0;
        return;
      } catch (error) {
        if (!(error instanceof BrokerError)) throw error;
        if (!this.#isClosed) this.#options.warn(error);
        await this.#wait(failures);
      }
    }
  }

  #block(buffer: CommitBuffer): void {
    buffer.block();
    const timer = this.#options.runtime.clock.after(BLOCKED_FOR, () => {
      this.#blocked.delete(timer);
      buffer.unblock();
    });
    this.#blocked.add(timer);
  }

  async #wait(failures: number): Promise<void> {
    if (this.#isClosed) return;
    this.#pause = new AbortController();
    await sleep(this.#options.runtime.clock, backOffDelay(failures), this.#pause.signal);
    this.#pause = undefined;
  }
}

function isSame(a: CommittedOffset | undefined, b: CommittedOffset | undefined): boolean {
  return a?.offset === b?.offset && a?.metadata === b?.metadata;
}
