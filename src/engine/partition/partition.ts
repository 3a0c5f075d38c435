import type { CommittedOffset } from '../../broker/group.ts';
import type { TopicPartition } from '../../broker/records.ts';
import { MillraceError } from '../../core/errors.ts';
import { MinHeap } from '../../core/min-heap.ts';
import type { Source } from '../api/source.ts';
import type { RestoreProgress } from '../api/state.ts';
import { CommitBuffer } from '../commit/commit-buffer.ts';
import type { Withheld } from '../commit/withheld-state.ts';
import type { QueueOwner } from '../dispatch/ready-queue.ts';
import { skipped } from '../failures/failed-attempt.ts';
import type { Quota } from '../limits/quota.ts';
import { isLastSuspect } from '../policies/crash-probe.ts';
import { decodeNote, type Note } from '../progress/note.ts';
import { fingerprintOf } from '../progress/position-status.ts';
import type { RestoredProgress } from '../progress/restored-progress.ts';
import { Entry } from '../progress/unfinished.ts';
import type { Runtime } from '../runtime.ts';
import type { ChangelogFacts } from '../state/local-copy.ts';
import type { AttemptState } from '../state/overlay.ts';
import { PartitionState, type PartitionStateOptions } from '../state/partition-state.ts';
import { WaitList } from '../support/wait-list.ts';
import { TaskAttempt } from '../task/attempt.ts';
import { type Result, type RoutedRecord, Task } from '../task/task.ts';
import { bookkeepingOf, type Recording } from './bookkeeping.ts';
import { Housekeeping } from './housekeeping.ts';
import { InFlight, type InFlightOptions, type InFlightOwner } from './in-flight.ts';
import { KeyOrder } from './key-order.ts';
import { routeRecord } from './record-filter.ts';
import { WaitingTasks } from './waiting-tasks.ts';

export interface PartitionOptions extends InFlightOptions, Pick<PartitionStateOptions, 'reload'> {
  readonly recording: Recording | undefined;
  readonly quota: Quota | undefined;
  readonly retryPartition: number | undefined;
  /** Set on an inbox. */
  readonly changelog: ChangelogFacts | undefined;
  /** As in `CommitBufferOptions`. */
  commitSoon(buffer: CommitBuffer): void;
  /** Its note lists records that must be read again. It is to be handed over, and taken over again. */
  rewind(): void;
}

/**
 * Records become tasks only shortly before they can start. Thousands of waiting tasks would each outlive the garbage
 * collector's young generation, and be copied twice. Several handlers need more, so that a busy one holds up no other.
 */
const ENOUGH_READY = { one: 4, many: 32 };

/** One assignment of one partition: which of its tasks may run, and what its note says. */
export class Partition implements InFlightOwner, QueueOwner {
  readonly group: string;
  readonly source: Source;
  readonly place: TopicPartition;
  readonly isRetryTopic: boolean;
  readonly retryPartition: number | undefined;
  readonly quota: Quota | undefined;
  readonly keyOrder = new KeyOrder();
  isWorking = true;
  ready = 0;
  readonly #runtime: Runtime;
  readonly #buffer: CommitBuffer;
  readonly #enoughReady: number;
  readonly #restored: RestoredProgress;
  readonly #fingerprint: number;
  readonly #inFlight: InFlight;
  readonly #waiting: WaitingTasks;
  readonly #housekeeping: Housekeeping;
  readonly #state: PartitionState | undefined;
  /** Results of a batch that the note cannot record yet, because too many records below them are unfinished. */
  readonly #unlistedResults = new MinHeap<Result>(({ task }) => task.entry.offset);
  readonly #quiet = new WaitList();
  #running = 0;
  #isHandedOver = false;

  constructor(options: PartitionOptions) {
    const { group, source, place, runtime, quota, restored } = options;
    this.group = group;
    this.source = source;
    this.place = place;
    this.isRetryTopic = place.topic !== source.topic;
    this.retryPartition = options.retryPartition;
    this.#runtime = runtime;
    this.quota = quota;
    this.#enoughReady = source.hasManyRoutes ? ENOUGH_READY.many : ENOUGH_READY.one;
    this.#restored = restored;
    this.#fingerprint = fingerprintOf(restored.topicId);
    runtime.memory.countPartitions(1);
    this.#buffer = new CommitBuffer({
      place,
      committed: restored.committed,
      serial: restored.serial,
      noteLimit: options.noteLimit,
      budget: runtime.memory.uncommitted,
      environment: runtime,
      pack: runtime.broker.pack,
      rebuildTask: (input, attempts) =>
        new Task(
          routeRecord(this, input) as RoutedRecord,
          this,
          Object.assign(new Entry<Task>(input.offset), { attempts }),
        ),
      note: () => this.#note(),
      leaderEpoch: () => this.#inFlight.leaderEpoch,
      isBehind: () => this.#inFlight.isBehind,
      bookkeeping: (commit, isFirst) => {
        const moment = { isFirst, isLast: this.#isHandedOver, now: runtime.clock.now() };
        const ids = this.#inFlight.idRecords();
        if (!isFirst && !moment.isLast) return ids;
        return [...ids, ...bookkeepingOf(this, restored, options.recording, commit, moment)];
      },
      confirmed: () => options.ids?.confirm() && this.#buffer.requestCommit(),
      commitSoon: options.commitSoon,
      granted: (usage) => quota?.grant(usage),
      state: () => this.#state,
      withheld: (withheld) => this.#runAgain(withheld, options.rewind),
    });
    quota?.keepIn(this.#buffer);
    const [buffer, facts] = [this.#buffer, options.changelog];
    const inFlight = new InFlight(this, options);
    const state = facts && new PartitionState({ ...options, facts, outputs: buffer });
    const { unfinished } = inFlight;
    const waiting = new WaitingTasks({ owner: this, runtime, client: source.client, buffer, quota, state, unfinished });
    [this.#inFlight, this.#state, this.#waiting] = [inFlight, state, waiting];
    this.#housekeeping = new Housekeeping({
      ...options,
      inFlight,
      waiting,
      buffer,
      isRunning: () => this.#running > 0,
    });
  }

  get unfinished(): number {
    return this.#inFlight.size;
  }

  /** The code of the reason why it waits for an operator, if it does. */
  get trouble(): string | undefined {
    return this.#inFlight.unreadable ?? this.#state?.trouble;
  }

  get restoring(): RestoreProgress | undefined {
    return this.#state?.progress;
  }

  get wantsTasks(): boolean {
    return this.ready < this.#enoughReady;
  }

  get started(): number {
    return this.#running + this.#unlistedResults.length;
  }

  get isThrottled(): boolean {
    return this.quota !== undefined && (this.quota.limits.rps !== undefined || this.quota.isExhausted);
  }

  get isBlocked(): boolean {
    return this.#buffer.isBlocked;
  }

  taken(task: Task): void {
    if (!task.keepsKeyOrder || this.keyOrder.enter(task)) this.#waiting.takeTurn(task);
    else if (task.previousOfKey?.isInFillingBatch) this.offerToBatch(task);
  }

  positionMoved(): void {
    this.#housekeeping.soon();
  }

  parkedMoved(): void {
    if (this.#waiting.awaitsNoteRoom) this.#waiting.admitWaitingForRoom();
    this.#housekeeping.soon();
  }

  held(): void {
    this.#housekeeping.soon();
  }

  /** Takes more records once half of the ready tasks have started. */
  refill(): void {
    if (this.ready <= this.#enoughReady / 2) this.#inFlight.fill();
    else this.#inFlight.fillParked();
  }

  stateOf(task: Task): AttemptState | undefined {
    return this.#state?.of(task);
  }

  write(result: Result): void {
    if (result.kind === 'accepted') {
      this.#buffer.write(result);
      return;
    }
    const waiting = this.#unlistedResults;
    result.task.isFinished = true;
    if (result.task.entry.isListed) this.#finish(result);
    else waiting.push(result);
    while (waiting.peek()?.task.entry.isListed) this.#finish(waiting.shift() as Result);
    if (this.isWorking) this.refill();
  }

  requeue(task: Task): void {
    if (this.isWorking && !task.previousOfKey && !task.isFinished) this.#waiting.takeTurn(task);
  }

  offerToBatch(task: Task): void {
    const mayJoin = task.route === task.previousOfKey?.route && !task.runsAlone && !isLastSuspect(task);
    if (this.isWorking && mayJoin && !task.isCopy && (!task.needsNoteRoom || this.reserve(task)))
      this.#waiting.queueOf(task.route).push(task);
  }

  reserve({ entry }: Task): boolean {
    return this.#inFlight.unfinished.reserve(entry);
  }

  putBack(task: Task): void {
    if (this.isWorking) this.#waiting.queueOf(task.route).putBack(task);
  }

  retryInPlace(task: Task, due: number): void {
    task.entry.attempts++;
    task.entry.due = due;
    this.stateChanged(task);
    if (this.isWorking) this.#waiting.enqueue(task);
  }

  stateChanged(task: Task): void {
    this.#inFlight.coverInNote(task);
    this.#buffer.requestCommit();
  }

  countRunning(change: 1 | -1): void {
    this.#running += change;
    if (this.#running === 0) this.#quiet.release();
    this.#housekeeping.soon();
  }

  flush(): Promise<boolean> {
    return this.#buffer.flush();
  }

  /** Makes a record a dead letter at an operator's request, unless it is finished or waits behind its key. */
  skip(offset: number, message: string): void {
    const task = this.#inFlight.tasks().find(({ entry }) => entry.offset === offset);
    if (!task || task.previousOfKey || !this.isWorking) return;
    const { attempt, retryTimer } = task;
    if (attempt instanceof TaskAttempt) {
      // The others of its batch are queued again, and this one must not be.
      task.isFinished = true;
      this.#runtime.scheduler.cancel(attempt, new MillraceError('cancelled', message));
    } else if (retryTimer) retryTimer.cancel();
    else if (this.#waiting.queueOf(task.route).remove((one) => one === task).length === 0) return;
    this.write(skipped(task, message, this.#housekeeping.lastErrorOf(task)));
  }

  /** Starts nothing more. Resolves when the running attempts have ended. */
  async stopWorking(): Promise<void> {
    this.isWorking = false;
    this.#housekeeping.close();
    this.#state?.stopWorking();
    this.#inFlight.close();
    this.#waiting.clear(this.#inFlight.tasks());
    if (this.#running > 0) await this.#quiet.next();
  }

  cancelAttempts(): void {
    this.#cancel(
      this.#inFlight.tasks(),
      'The partition is going to another replica, where this message will run again.',
    );
  }

  /** Commits what is finished, with a note that tells the next owner that nothing crashed. */
  async handOver(): Promise<void> {
    this.#isHandedOver = true;
    if (!this.#buffer.isBlocked && (await this.#buffer.flush())) await this.#state?.handOver();
  }

  /** Ends the assignment. What is not committed is dropped. */
  release(): void {
    if (!this.#buffer.isAssigned) return;
    this.#buffer.release();
    void this.stopWorking();
    this.cancelAttempts();
    this.#state?.release();
    this.#inFlight.release();
    this.#runtime.memory.countPartitions(-1);
  }

  #finish(result: Result): void {
    const { task } = result;
    const change = this.#state?.finish(result);
    if (!this.#buffer.isAssigned) return;
    this.#buffer.write(result, change);
    this.#inFlight.remove(task);
    const nextOfKey = this.keyOrder.leave(task);
    if (!this.isWorking) return;
    if (this.#waiting.awaitsNoteRoom) this.#waiting.admitWaitingForRoom();
    if (nextOfKey?.isCopy) this.write({ kind: 'handled', task: nextOfKey, outputs: [] });
    // It may have run in the same batch.
    else if (nextOfKey && !nextOfKey.attempt && !nextOfKey.isFinished) this.#waiting.takeTurn(nextOfKey);
  }

  /**
   * What ran on a withheld result's state runs again. A finished record is no longer in memory, so the note lists it as
   * unfinished, and the partition is taken over again. If the note has no room, all later records run again too.
   */
  #runAgain({ keys, again, first }: Omit<Withheld<unknown>, 'kept'>, rewind: () => void): void {
    const inFlight = this.#inFlight;
    const problem = 'An earlier result of this key was withheld, so this message runs again on the state before it.';
    const running = inFlight.tasks().filter(({ attempt, keyQueue }) => attempt && keyQueue && keys.has(keyQueue.key));
    if (again.length > 0) rewind();
    this.#cancel(running, problem);
    for (const task of running) this.putBack(task);
    if (again.length === 0 || (!inFlight.isCut && inFlight.unfinished.reopen(again))) return;
    this.#cancel(inFlight.tasks(), problem);
    const committed = decodeNote(this.#buffer.committed as CommittedOffset) as Note;
    inFlight.cutAfter(first, committed, this.#buffer.keepUpTo(first));
  }

  #cancel(tasks: readonly Task[], problem: string): void {
    for (const { attempt } of tasks) {
      if (attempt instanceof TaskAttempt)
        this.#runtime.scheduler.cancel(attempt, new MillraceError('cancelled', problem));
    }
  }

  #note(): Omit<Note, 'serial'> {
    const { offset, start, since, takeovers } = this.#restored;
    const state = this.#state;
    const report = this.#housekeeping.report();
    const reason = this.isWorking ? state?.reason() : undefined;
    // Neither a paused client's records nor those that wait for a restore can be what crashes the process.
    const isIdle = (this.quota?.isExhausted && this.#running === 0) || state?.isRestored === false;
    return {
      start,
      since,
      topic: this.#fingerprint,
      writtenAt: this.#runtime.clock.now(),
      open: !this.#isHandedOver && !isIdle,
      takeovers: this.#inFlight.lowest > offset ? 0 : takeovers,
      deadLetters: this.place.topic === this.source.deadLetterTopic,
      usage: this.quota?.usage(),
      ...this.#inFlight.progress(),
      ...report,
      ...(state && { ...state.note(), reasons: [...(report.reasons ?? []), ...(reason ? [reason] : [])] }),
    };
  }
}
