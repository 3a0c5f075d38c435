import type { BrokerError } from '../../broker/errors.ts';
import type { InputRecord, OutputRecord, PackedInput } from '../../broker/records.ts';
import type { Assignment } from '../api/assignment.ts';
import type { PartitionIds } from '../dedup/partition-ids.ts';
import { type Note, STATE_CHARACTERS } from '../progress/note.ts';
import { parkedAfter, parkedBetween } from '../progress/parked.ts';
import type { RestoredProgress } from '../progress/restored-progress.ts';
import { Entry, Unfinished } from '../progress/unfinished.ts';
import type { Runtime } from '../runtime.ts';
import { type RoutedRecord, Task, type TaskOwner } from '../task/task.ts';
import { FetchBuffer } from './fetch-buffer.ts';
import type { KeyOrder } from './key-order.ts';
import { MOST_PARKED, ParkedKeys } from './parked-keys.ts';
import { RecordFilter } from './record-filter.ts';
import { slowKeysOf, TASKS_OF_PARKED } from './slow-keys.ts';

/** All that `InFlight` may ask of its partition. */
export interface InFlightOwner extends TaskOwner {
  /** False while enough tasks are ready to start. */
  readonly wantsTasks: boolean;
  /** A pause or a limit keeps its tasks waiting. */
  readonly isThrottled: boolean;
  /** Its unfinished records that are running, or whose results wait for room in the note. */
  readonly started: number;
  readonly keyOrder: KeyOrder;
  taken(task: Task): void;
  /** Parked keys have moved on, so another task may be the lowest now. */
  parkedMoved(): void;
  /** Something was read, whether or not it was work. */
  positionMoved(): void;
}

export interface InFlightOptions extends Assignment {
  readonly runtime: Runtime;
  readonly restored: RestoredProgress;
  /** Set where records are deduplicated. */
  readonly ids: PartitionIds | undefined;
  /** The most characters that a progress note may have. */
  readonly noteLimit: number;
  /** Reading has failed. */
  failed(error: BrokerError): void;
}

/** About as many as the note can list. */
const MOST_WAITING_FOR_BATCH = 1500;
/** After a takeover, this many offsets with nothing to take are skipped instead of read. */
const WORTH_SKIPPING = 10_000;

type Progress = Pick<Note, 'next' | 'unfinished' | 'parked'>;

/** One partition's unfinished tasks. Fetched records become tasks while the progress note and the memory have room. */
export class InFlight {
  readonly unfinished: Unfinished<Task>;
  /** There are records to take, and no room in the note for them. */
  isHeldByNote = false;
  /** How many tasks have finished. */
  finished = 0;
  readonly #owner: InFlightOwner;
  readonly #runtime: Runtime;
  readonly #filter: RecordFilter;
  readonly #ids: PartitionIds | undefined;
  readonly #fetched: FetchBuffer;
  readonly #parked: ParkedKeys;
  /** Reading has skipped records below this offset, so it does not know which of a key's records there are finished. */
  #skippedTo = 0;
  /** Below this offset the last owner's note says what is to do. */
  readonly #checkedBelow: number;
  /** The next of that note's entries whose record has not been read yet. */
  #nextRestored: Entry<Task> | undefined;
  /** The note's `next`. From this offset on nothing is finished and no entry has state, so the note lists nothing there. */
  #noteNext: number;
  #recordTime: number;
  /**
   * Every record that it takes is a crash suspect until this many have finished. Counting those taken would not do:
   * they may all wait behind one key, while a later record crashes the process before anything commits.
   */
  #suspects: number;
  readonly #backlog: number;
  #bytes = 0;
  /** Set by `cutAfter`. */
  #cut: Progress | undefined;
  /** How many records it may take beyond the note's room. Above 0 once it has taken one for a batch handler. */
  #mostUnlisted = 0;

  constructor(owner: InFlightOwner, options: InFlightOptions) {
    const { runtime, place, restored, ids, noteLimit, failed } = options;
    this.#owner = owner;
    this.#runtime = runtime;
    this.#filter = new RecordFilter(options, runtime.observer, ids, (copy) => this.#keepsCopy(copy));
    this.#ids = ids;
    const limit = options.source.changelog ? noteLimit - STATE_CHARACTERS : noteLimit;
    this.unfinished = new Unfinished(limit, restored.unfinished);
    this.#nextRestored = this.unfinished.first;
    this.#checkedBelow = this.#noteNext = restored.next;
    this.#recordTime = restored.recordTime;
    this.#suspects = restored.suspects;
    this.#backlog = restored.backlog;
    const arrived = (): void => {
      this.fill();
      owner.positionMoved();
    };
    const budget = runtime.memory.fetched;
    const reading = { reader: runtime.reader, place, budget, arrived, failed };
    this.#fetched = new FetchBuffer({
      ...reading,
      from: Math.min(restored.offset, ids?.comparesFrom ?? restored.offset),
      read: { offset: restored.next, topicId: restored.topicId, leaderEpoch: restored.leaderEpoch },
    });
    this.#parked = new ParkedKeys({
      ...{ assignment: options, restored, unfinished: this.unfinished, keyOrder: owner.keyOrder, budget },
      read: (from) => new FetchBuffer({ ...reading, from, read: this.#fetched.read }),
      position: () => this.#fetched.position,
      wantsMore: (tasks) => tasks < Math.max(TASKS_OF_PARKED, this.#mostUnlisted) && this.#hasMemory(),
      take: (routed, entry) => this.#take(routed, entry),
    });
  }

  /** The offset to commit. */
  get lowest(): number {
    const { first, parkedFrom } = this.unfinished;
    return Math.min(parkedFrom, first?.offset ?? Math.max(this.#checkedBelow, this.#fetched.position));
  }

  /** Its unfinished records that have been read. */
  get size(): number {
    return this.unfinished.size + this.#parked.waiting;
  }

  /** The leader epoch of the last batch read. It is committed with the offset, to detect a truncated log. */
  get leaderEpoch(): number | undefined {
    return this.#fetched.read.leaderEpoch;
  }

  get isBehind(): boolean {
    return this.#fetched.peek() !== undefined;
  }

  get unreadable(): string | undefined {
    return this.#fetched.unreadable ?? this.#parked.unreadable;
  }

  progress(): Progress & Pick<Note, 'recordTime'> {
    const next = Math.max(this.#noteNext, this.lowest);
    const { first, parkedFrom } = this.unfinished;
    const time = first && first.offset <= parkedFrom ? first.work?.record.timestamp : this.#parked.time;
    const recordTime = time ?? this.#recordTime;
    return { next, unfinished: this.unfinished.below(next), parked: this.#parked.note(), recordTime, ...this.#cut };
  }

  /** For the commit whose note has just been taken. */
  idRecords(): OutputRecord[] {
    const end = this.#endOfIds;
    const unfinished = () => [...this.unfinished.below(end), ...this.#parked.note().flatMap(({ marks }) => marks)];
    return this.#ids?.recordsUpTo(end, unfinished, this.#runtime.clock.now()) ?? [];
  }

  get hasUnwrittenIds(): boolean {
    return this.#ids?.isUnwritten(this.#endOfIds) ?? false;
  }

  get isCut(): boolean {
    return this.#cut !== undefined;
  }

  /**
   * From now on the note says that nothing above `last` has finished since the committed note. That always fits, since
   * it lists only what the committed note does, or only what is unfinished now. Nothing more may finish afterwards.
   *
   * @param finished the records up to `last` whose results are still to commit
   */
  cutAfter(last: number, committed: Progress, finished: readonly PackedInput[]): void {
    const { next } = committed;
    const entries = new Map(committed.unfinished.map((entry) => [entry.offset, entry]));
    if (last >= next) {
      const unfinished = this.unfinished.below(last).map(({ offset }) => entries.get(offset) ?? new Entry(offset));
      this.#cut = { next: last + 1, unfinished, parked: parkedBetween(this.#parked.note(), 0, last) };
      return;
    }
    for (const { offset } of finished) entries.delete(offset);
    const records = finished.map((input) => input.unpack());
    this.#cut = { next, unfinished: [...entries.values()], parked: parkedAfter(committed.parked, records, next) };
  }

  tasks(): Task[] {
    const tasks: Task[] = [];
    for (let entry = this.unfinished.first; entry; entry = entry.next) if (entry.work) tasks.push(entry.work);
    return tasks;
  }

  /** Takes as many records as there is room for. */
  fill(): void {
    // A parked key that moves on frees room in the note.
    do this.#fillFromFetched();
    while (this.fillParked());
  }

  /** True if a parked key has moved on. */
  fillParked(): boolean {
    const hasMoved = this.#parked.size > 0 && this.#owner.isWorking && this.#parked.fill();
    if (hasMoved) this.#owner.parkedMoved();
    return hasMoved;
  }

  /**
   * For a partition with no task that could start. If slow keys have used up its note or its memory, their waiting
   * records are left in Kafka, and it reads on. A batch takes a key's waiting records anyway, and a retry topic's keep no order.
   */
  parkSlowKeys(): boolean {
    const { position } = this.#fetched;
    const { keyOrder, isRetryTopic, source } = this.#owner;
    // Compaction could remove a parked record in favour of its duplicate, which has been dropped. Then neither would run.
    if (source.isCompacted && this.#ids) return false;
    if (!this.#fetched.peek() || position < this.#checkedBelow || this.#mostUnlisted > 0 || isRetryTopic) return false;
    const { size } = this.#parked;
    for (const { kept, rest } of slowKeysOf(this.unfinished, position, this.#skippedTo)) {
      const last = kept.at(-1) as Task;
      if (this.#parked.size === MOST_PARKED || this.#parked.has(last.record.key)) continue;
      if (!this.#parked.park(kept, rest, last.keyQueue?.passed ?? [])) continue;
      keyOrder.cutAfter(last);
      for (const { bytes } of rest) this.#hold(-bytes);
    }
    if (this.#parked.size === size) return false;
    this.#noteNext = position;
    this.fill();
    return true;
  }

  /** Moves the note's `next` above the task, so that the note says whether it is finished, and has its state. */
  coverInNote({ entry }: Task): void {
    if (entry.offset >= this.#noteNext) this.#noteNext = entry.offset + 1;
  }

  remove(task: Task): void {
    this.coverInNote(task);
    this.unfinished.remove(task.entry);
    this.#hold(-task.bytes);
    this.finished++;
    if (this.#suspects > 0) this.#suspects--;
  }

  /** One round of housekeeping. A task that lasts two rounds is detached. True while another round is needed. */
  age(): boolean {
    let isAnyYoung = [this.#fetched.age(), this.#parked.age()].includes(true);
    for (const task of this.tasks()) {
      if (++task.age === 2) task.detach();
      isAnyYoung ||= task.age < 2;
    }
    return isAnyYoung;
  }

  close(): void {
    this.#fetched.close();
    this.#parked.close();
  }

  release(): void {
    this.#hold(-this.#bytes);
    this.#parked.release();
    this.#ids?.release();
  }

  /** The note's `next`, once reading has got there. */
  get #endOfIds(): number {
    return Math.min(Math.max(this.#noteNext, this.lowest), this.#fetched.position);
  }

  #fillFromFetched(): void {
    const fetched = this.#fetched;
    let now = 0;
    for (let record = fetched.peek(); record && this.#hasRoomFor(record); record = fetched.peek()) {
      now ||= this.#runtime.clock.now();
      fetched.advance();
      if (this.#nextRestored) this.#forgetRestoredBelow(record.offset);
      if (record.offset < this.#checkedBelow) this.#takeChecked(record, now);
      else this.#takeNew(record, now);
    }
    if (this.#nextRestored) this.#forgetRestoredBelow(fetched.position);
    if (this.#parked.size > 0) this.#skipFinished();
  }

  #hasRoomFor({ offset }: PackedInput): boolean {
    this.isHeldByNote = offset >= this.#checkedBelow && !this.unfinished.fits(offset) && !this.#mayTakeUnlisted();
    return !this.isHeldByNote && this.#owner.wantsTasks && this.#hasMemory();
  }

  #hasMemory(): boolean {
    // A client that has to wait anyway leaves the spare memory to those that do not.
    const { taken } = this.#runtime.memory;
    return this.#owner.isThrottled ? this.#bytes < taken.share : taken.allows(this.#bytes, this.#mostUnlisted > 0);
  }

  /** Records that cannot join a batch yet would only cost memory, and time to collect it. */
  #mayTakeUnlisted(): boolean {
    const { size, unlisted } = this.unfinished;
    // A parked key's records lie below the note's `next`, so none may be read behind an unlisted one.
    return (
      this.#parked.size === 0 && unlisted < this.#mostUnlisted && size - this.#owner.started < MOST_WAITING_FOR_BATCH
    );
  }

  #takeNew(record: PackedInput, now: number): void {
    const routed = this.#filter.accept(record, now, false);
    this.#recordTime = record.timestamp;
    if (routed && !(this.#parked.size > 0 && this.#parked.keeps(routed)))
      this.#take(routed, this.unfinished.add(record.offset));
    // Behind an unlisted record it stays above the note's `next`, and the next owner would pass it over again.
    else if (this.unfinished.unlisted === 0) this.#noteNext = record.offset + 1;
  }

  #takeChecked(record: PackedInput, now: number): void {
    const routed = this.#filter.accept(record, now, true);
    const entry = this.#nextRestored;
    if (entry?.offset !== record.offset) {
      if (routed && !this.#parked.has(routed.record.key)) this.#owner.keyOrder.pass(routed.record);
      return;
    }
    this.#nextRestored = entry.next;
    if (routed) this.#parked.restored(this.#take(routed, entry));
    else this.unfinished.remove(entry);
  }

  /** Compaction may remove a key's unfinished records in favour of a copy, so that stays unfinished as long as they do. */
  #keepsCopy(copy: InputRecord): boolean {
    const { source, keyOrder } = this.#owner;
    if (this.#parked.marksCopy(copy)) return false;
    if (source.isCompacted && keyOrder.has(copy.key)) return true;
    keyOrder.pass(copy);
    return false;
  }

  /** A parked key may be millions of offsets behind the other records that a restored note lists. */
  #skipFinished(): void {
    const wanted = this.#nextRestored?.offset ?? this.#checkedBelow;
    const offset = Math.min(wanted, this.#ids?.comparesFrom ?? wanted);
    if (offset - this.#fetched.position < WORTH_SKIPPING || !this.#owner.isWorking) return;
    this.#skippedTo = offset;
    this.#fetched.skipTo(offset);
  }

  #take(routed: RoutedRecord, entry: Entry<Task>): Task {
    const task = new Task(routed, this.#owner, entry);
    if (task.route.batch) this.#makeRoomForBatches(task.route.batch.size * (task.route.concurrency + 1));
    if (entry.crashesAlone > 0) this.#runtime.crashProbe.correctCrashCount(task);
    task.suspect = entry.crashesAlone > 0 || entry.suspicion > 0 || this.#suspects > 0;
    this.#hold(task.bytes);
    this.#owner.taken(task);
    return task;
  }

  /** @param records all that a batch handler runs at once, and its next batch. Any of them may have caused a crash. */
  #makeRoomForBatches(records: number): void {
    if (records <= this.#mostUnlisted) return;
    this.#mostUnlisted = records;
    if (this.#suspects > 0) this.#suspects = Math.max(this.#suspects, Math.min(records, this.#backlog));
  }

  /** Drops the note's entries that reading has passed without finding. Only compaction can have removed them. */
  #forgetRestoredBelow(offset: number): void {
    for (let entry = this.#nextRestored; entry && entry.offset < offset; entry = this.#nextRestored) {
      this.#nextRestored = entry.next;
      this.unfinished.remove(entry);
      const { group, place } = this.#owner;
      this.#ids?.forget(entry.offset, this.#runtime.clock.now());
      this.#runtime.logger.warn(
        { group, ...place, offset: entry.offset },
        'An unfinished record has been compacted away',
      );
    }
  }

  #hold(bytes: number): void {
    this.#bytes += bytes;
    this.#runtime.memory.taken.used += bytes;
  }
}
