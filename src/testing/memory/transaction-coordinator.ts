import { BrokerError } from '../../broker/errors.ts';
import type { OffsetCommit } from '../../broker/group.ts';
import { partitionName, type TopicPartition } from '../../broker/records.ts';
import type { Clock, Timer } from '../../core/clock.ts';
import { type Deferred, deferred } from '../../core/deferred.ts';
import type { GroupCoordinator } from './group-coordinator.ts';
import type { Fate, PartitionLog } from './partition-log.ts';
import type { Batch, Topics } from './topics.ts';

/** The right to use a transactional id, until the next one is granted or a transaction times out. */
export interface Epoch {
  readonly transactionalId: string;
  readonly timeout: number;
}

interface Transaction {
  readonly fate: Fate;
  readonly logs: Set<PartitionLog>;
  readonly timer: Timer;
  readonly ended: Deferred<void>;
  pending?: { readonly group: GroupCoordinator; readonly offsets: readonly OffsetCommit[] };
}

export class TransactionCoordinator {
  readonly #clock: Clock;
  readonly #topics: Topics;
  readonly #epochs = new Map<string, Epoch>();
  readonly #open = new Map<Epoch, Transaction>();

  constructor(clock: Clock, topics: Topics) {
    this.#clock = clock;
    this.#topics = topics;
  }

  get idle(): boolean {
    return this.#open.size === 0;
  }

  init(transactionalId: string, timeout: number): Epoch {
    const earlier = this.#epochs.get(transactionalId);
    if (earlier) this.abort(earlier);
    const epoch = { transactionalId, timeout };
    this.#epochs.set(transactionalId, epoch);
    return epoch;
  }

  produce(epoch: Epoch, batch: Batch): void {
    const { logs, fate } = this.#transactionOf(epoch);
    logs.add(this.#topics.append(batch, fate));
  }

  /** The group is asked now, and not again at the commit: a zombie that got this far can still commit. */
  sendOffsets(epoch: Epoch, group: GroupCoordinator, ...commit: Parameters<GroupCoordinator['check']>): void {
    const transaction = this.#transactionOf(epoch);
    group.check(...commit);
    transaction.pending = { group, offsets: commit[1].map((offset) => ({ ...offset })) };
  }

  commit(epoch: Epoch): void {
    const { fate, pending } = this.#transactionOf(epoch);
    fate.committed = this.#topics.nextCommit();
    pending?.group.store(pending.offsets);
    this.#conclude(epoch);
  }

  abort(epoch: Epoch): void {
    this.#conclude(epoch);
  }

  /** The end of a transaction that holds an offset of one of these partitions pending, if there is one. */
  blocking(group: GroupCoordinator, partitions: readonly TopicPartition[]): Promise<void> | undefined {
    const names = new Set(partitions.map(partitionName));
    const holds = ({ pending }: Transaction): boolean =>
      pending?.group === group && pending.offsets.some((offset) => names.has(partitionName(offset)));
    return [...this.#open.values()].find(holds)?.ended.promise;
  }

  #transactionOf(epoch: Epoch): Transaction {
    const { transactionalId, timeout } = epoch;
    if (this.#epochs.get(transactionalId) !== epoch) {
      const problem = `The producer ${transactionalId} was fenced, or its transaction timed out.`;
      throw new BrokerError('restore', 'producer-fenced', problem);
    }
    const transaction = this.#open.get(epoch) ?? {
      fate: { committed: undefined },
      logs: new Set(),
      timer: this.#clock.after(timeout, () => this.init(transactionalId, timeout)),
      ended: deferred(),
    };
    this.#open.set(epoch, transaction);
    return transaction;
  }

  #conclude(epoch: Epoch): void {
    const transaction = this.#open.get(epoch);
    if (!transaction) return;
    this.#open.delete(epoch);
    transaction.timer.cancel();
    for (const log of transaction.logs) log.conclude(transaction.fate);
    transaction.ended.resolve();
  }
}
