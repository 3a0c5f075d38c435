import type { Broker } from '../../broker/broker.ts';
import type { BrokerError } from '../../broker/errors.ts';
import type { CommittedOffset, OffsetCommit } from '../../broker/group.ts';
import type { OutputRecord, PackedInput, TopicPartition } from '../../broker/records.ts';
import { type Deferred, deferred } from '../../core/deferred.ts';
import type { Environment } from '../api/environment.ts';
import { withhold, withholdRefusedState } from '../failures/failed-attempt.ts';
import { encodeNote, type Note, type Usage } from '../progress/note.ts';
import type { StateChange } from '../state/overlay.ts';
import { afterDeadLetter, type PartitionState, type StateCommit } from '../state/partition-state.ts';
import { type MemoryBudget, outputFootprint } from '../support/memory.ts';
import { WaitList } from '../support/wait-list.ts';
import type { Result, Task } from '../task/task.ts';
import { type Withheld, withholdState } from './withheld-state.ts';

/** Roughly what a `StateChange` takes besides its values. */
const STATE_OVERHEAD = 128;
/** This many wait for no more. After a crash they all run again, and only the first 256 are suspected of causing it. */
const ENOUGH_RESULTS = 100;

/** A result that waits for its commit. It keeps the encoded outputs, and enough to rebuild its task if they are refused. */
interface PendingResult {
  readonly kind: Result['kind'];
  readonly input: PackedInput;
  readonly attempts: number;
  readonly outputs: readonly OutputRecord[];
  readonly onCommit: Result['onCommit'];
  /** Set on an inbox. */
  readonly change: StateChange | undefined;
}

/** One partition's share of a transaction. */
export interface PartitionCommit {
  readonly buffer: CommitBuffer;
  readonly commit: OffsetCommit;
  readonly results: PendingResult[];
  /** Records that belong to no task, such as a position record. */
  readonly bookkeeping: readonly OutputRecord[];
  /** Those of them that were added to the buffer, and go back into it after an abort. */
  readonly added: readonly OutputRecord[];
  readonly state: StateCommit | undefined;
  readonly bytes: number;
  readonly usage: Usage | undefined;
  readonly waiting: Deferred<boolean>[];
}

export interface CommitBufferOptions {
  readonly place: TopicPartition;
  readonly committed: CommittedOffset | undefined;
  readonly serial: number;
  readonly noteLimit: number;
  readonly budget: MemoryBudget;
  readonly environment: Environment;
  readonly pack: Broker['pack'];
  /** Rebuilds a finished task, which had this many failed attempts in place. */
  rebuildTask(input: PackedInput, attempts: number): Task;
  /** The partition's progress at this moment. */
  note(): Omit<Note, 'serial'>;
  leaderEpoch(): number | undefined;
  /** Records have been fetched, and wait to be taken. */
  isBehind(): boolean;
  /** @param isFirst nothing has committed yet during this assignment */
  bookkeeping(commit: CommittedOffset, isFirst: boolean): readonly OutputRecord[];
  /** What `bookkeeping` last gave has committed. */
  confirmed(): void;
  /** Asks the group's `Committer` to take this buffer into its next transaction. */
  commitSoon(buffer: CommitBuffer): void;
  /** A note with this use of a daily limit has committed. */
  granted(usage: Usage): void;
  /** Set on an inbox, once it has been made. */
  state(): PartitionState | undefined;
  /** Results on an inbox have been replaced. The later records of their keys must not go on from what those did. */
  withheld(withheld: Omit<Withheld<unknown>, 'kept'>): void;
}

/**
 * One partition's results on their way into a transaction, during one assignment.
 *
 * A commit always takes every result there is, with the note as of that moment. So a note never has to list a
 * finished record, and one key's results cannot commit out of order.
 */
export class CommitBuffer {
  readonly place: TopicPartition;
  /** False once the partition is revoked. Nothing may then be committed for it: the broker does not check ownership. */
  isAssigned = true;
  /** The broker refuses what this partition must write. It is left out of transactions, so that the others can commit. */
  isBlocked = false;
  /** A batch handler writes to it. It then gets more memory, so that a batch can start while the last one commits. */
  holdsBatches = false;
  /** What the broker is known to hold. */
  committed: CommittedOffset | undefined;
  /** Released after each commit that succeeds. */
  readonly nextCommit = new WaitList();
  readonly #options: CommitBufferOptions;
  #serial: number;
  #results: PendingResult[] = [];
  #added: readonly OutputRecord[] = [];
  #waiting: Deferred<boolean>[] = [];
  #committing: PartitionCommit | undefined;
  #bytes = 0;
  /** False until the assignment's first commit, and after a failed one. No handler starts while its result might be wasted. */
  #canCommit = false;
  #hasCommitted = false;
  /** More than a result has asked for the next commit. */
  #isUrgent = false;

  constructor(options: CommitBufferOptions) {
    this.place = options.place;
    this.committed = options.committed;
    this.#serial = options.serial;
    this.#options = options;
  }

  get hasResults(): boolean {
    return this.#results.length > 0;
  }

  /** Whether the result of another attempt could be buffered and committed. */
  get hasRoom(): boolean {
    return (
      this.#canCommit && this.#options.budget.allows(this.#bytes + (this.#committing?.bytes ?? 0), this.holdsBatches)
    );
  }

  /** Whether more results may join these first. Most of its room stays free for those that finish during the commit. */
  get mayWait(): boolean {
    const { budget, isBehind } = this.#options;
    return !this.#isUrgent && this.#results.length < ENOUGH_RESULTS && this.#bytes < budget.room / 4 && isBehind();
  }

  write(result: Result, change?: StateChange): void {
    const pending = this.#pendingOf(result, change);
    let bytes = result.task.bytes;
    if (change) bytes += STATE_OVERHEAD + (change.before?.length ?? 0) + (change.after?.length ?? 0);
    for (const output of pending.outputs) bytes += outputFootprint(output);
    this.#results.push(pending);
    this.#bytes += bytes;
    this.#options.budget.used += bytes;
    this.#commitSoon();
  }

  /** For records that belong to no task. */
  add(records: readonly OutputRecord[]): void {
    this.#added = this.#added.concat(records);
    this.requestCommit();
  }

  /** Asks for a commit, even of the note alone. */
  requestCommit(): void {
    this.#isUrgent = true;
    this.#commitSoon();
  }

  /** True once everything up to now is committed. False if the partition is released or blocked first. */
  flush(): Promise<boolean> {
    if (!this.isAssigned) return Promise.resolve(false);
    const waiter = deferred<boolean>();
    this.#waiting.push(waiter);
    this.requestCommit();
    return waiter.promise;
  }

  /** Takes all the results and the note for one transaction. `confirmCommit` or `abortCommit` must follow. */
  beginCommit(): PartitionCommit {
    // The spreads come last. Adding to an object that began as a spread takes V8 about a microsecond for each field.
    const note = { serial: ++this.#serial, ...this.#options.note() };
    const { offset, metadata } = encodeNote(note, this.#options.noteLimit);
    const commit = { offset, metadata, leaderEpoch: this.#options.leaderEpoch(), ...this.place };
    const [results, added, bytes, waiting] = [this.#results, this.#added, this.#bytes, this.#waiting];
    [this.#results, this.#added, this.#bytes, this.#waiting] = [[], [], 0, []];
    this.#isUrgent = false;
    const bookkeeping = this.#options.bookkeeping(commit, !this.#hasCommitted).concat(added);
    const state = this.#options.state()?.beginCommit(changesOf(results));
    this.#committing = { buffer: this, commit, results, bookkeeping, added, state, bytes, usage: note.usage, waiting };
    return this.#committing;
  }

  confirmCommit(part: PartitionCommit): void {
    // V8 may have put the array in the old generation, where it would keep its records alive until a full collection.
    for (const { onCommit } of part.results.splice(0)) onCommit?.(this.#options.environment);
    if (!this.isAssigned) return;
    this.#committing = undefined;
    this.#options.budget.used -= part.bytes;
    this.committed = part.commit;
    this.#canCommit = this.#hasCommitted = true;
    this.#options.confirmed();
    if (part.usage) this.#options.granted(part.usage);
    for (const waiter of part.waiting) waiter.resolve(true);
    this.nextCommit.release();
    if (part.state) this.#options.state()?.confirmCommit(part.state);
  }

  /** Only for a commit that is certain never to succeed. Its results go into the next one. */
  abortCommit(part: PartitionCommit): void {
    if (!this.isAssigned) return;
    this.#committing = undefined;
    this.#results = part.results.concat(this.#results);
    this.#added = part.added.concat(this.#added);
    this.#waiting = part.waiting.concat(this.#waiting);
    this.#bytes += part.bytes;
    this.#canCommit = false;
    this.requestCommit();
  }

  /**
   * Replaces the results of an aborted commit that hold a refused record, where `refusal` allows. A changelog record
   * counts as an output of the result that last changed its key. False if a refused record remains.
   */
  replaceRefused(part: PartitionCommit, refused: ReadonlySet<OutputRecord>, refusal: BrokerError): boolean {
    const changes = new Set(
      [...(part.state?.records ?? [])].flatMap(([one, change]) => (refused.has(one) ? change : [])),
    );
    let isClear = !part.bookkeeping.some((record) => refused.has(record));
    const replace = (pending: PendingResult): PendingResult => {
      const isStateRefused = pending.change !== undefined && changes.has(pending.change);
      if (!isStateRefused && !pending.outputs.some((output) => refused.has(output))) return pending;
      const substitute = refusal.remedy === 'withhold' && this.#substitute(pending, isStateRefused, refused, refusal);
      if (!substitute) isClear = false;
      return substitute || pending;
    };
    const { kept, ...withheld } = withholdState(this.#results, replace);
    this.#replaceResults(kept);
    if (withheld.keys.size > 0) this.#options.withheld(withheld);
    return isClear;
  }

  /** Drops the results of the records above this offset, and gives the others' records. */
  keepUpTo(offset: number): PackedInput[] {
    this.#replaceResults(this.#results.filter(({ input }) => input.offset <= offset));
    return this.#results.map(({ input }) => input);
  }

  block(): void {
    this.isBlocked = true;
    for (const waiter of this.#waiting.splice(0)) waiter.resolve(false);
  }

  unblock(): void {
    this.isBlocked = false;
    this.requestCommit();
  }

  /** Drops what is uncommitted. Whoever owns the partition next reads those records again. */
  release(): void {
    if (!this.isAssigned) return;
    this.isAssigned = false;
    this.#options.budget.used -= this.#bytes + (this.#committing?.bytes ?? 0);
    for (const waiter of [...this.#waiting, ...(this.#committing?.waiting ?? [])]) waiter.resolve(false);
    this.#results = [];
  }

  #commitSoon(): void {
    if (this.isAssigned && !this.isBlocked) this.#options.commitSoon(this);
  }

  #substitute(
    pending: PendingResult,
    isStateRefused: boolean,
    refused: ReadonlySet<OutputRecord>,
    refusal: BrokerError,
  ): PendingResult | undefined {
    const { kind, input, attempts, outputs, change } = pending;
    const wasLetter = kind === 'dead-letter';
    if (change && isStateRefused && wasLetter) return { ...pending, change: { ...change, after: change.before } };
    const task = this.#options.rebuildTask(input, attempts);
    const result = isStateRefused
      ? withholdRefusedState(task, refusal)
      : withhold({ kind, task, outputs }, refused, refusal, this.#options.environment);
    return result && this.#pendingOf(result, change && !wasLetter ? afterDeadLetter(task, change) : change);
  }

  #replaceResults(results: PendingResult[]): void {
    this.#options.state()?.replace(changesOf(this.#results), changesOf(results));
    this.#results = results;
  }

  #pendingOf({ kind, task, outputs, onCommit }: Result, change: StateChange | undefined): PendingResult {
    const { input, entry } = task;
    return { kind, input, attempts: entry.attempts, outputs: outputs.map(this.#options.pack), onCommit, change };
  }
}

function changesOf(results: readonly PendingResult[]): StateChange[] {
  const changes: StateChange[] = [];
  for (const { change } of results) if (change) changes.push(change);
  return changes;
}
