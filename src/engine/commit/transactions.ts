import type { Broker, ProducerOptions, Progress, TransactionalProducer } from '../../broker/broker.ts';
import { BrokerError } from '../../broker/errors.ts';
import type { OutputRecord } from '../../broker/records.ts';
import type { Clock } from '../../core/clock.ts';
import { MillraceError } from '../../core/errors.ts';

export interface TransactionsOptions extends ProducerOptions {
  readonly broker: Broker;
  readonly clock: Clock;
  readonly transactionalId: string;
  /** The id has no random part, so another process may have been given the same. */
  readonly isFixedId: boolean;
}

/**
 * A killed process blocks its partitions' next owner until its transaction has timed out and the broker has swept it,
 * which takes up to 10 s more. Handlers run outside transactions, so this can be short, and keeps a takeover under 15 s.
 */
const TIMEOUT = 4000;
const LONGEST_TIMEOUT = 60_000;
const MINUTE = 60_000;
const FENCINGS_A_MINUTE = 5;
/** A producer waits 30 s for its last transaction to end. If it gives up sooner, the id has become free meanwhile. */
const STUCK_AFTER = 25_000;
export const MOST_BYTES = 16 * 2 ** 20;
const LEAST_BYTES = 2 ** 20;

export function needsNewProducer(error: unknown): boolean {
  return error instanceof BrokerError && (error.remedy === 'restore' || error.remedy === 'unknown-outcome');
}

function isStillPending(error: unknown): boolean {
  return error instanceof BrokerError && (error.code === 'transaction-pending' || isStillPending(error.cause));
}

/** A replica's transactional id, and the succession of producers that hold it. One transaction at a time. */
export class Transactions {
  /** Bytes at which the next transaction should stop taking more: fewer while the cluster is slow, as under a quota. */
  room = MOST_BYTES;
  readonly #options: TransactionsOptions;
  #held: { producer: TransactionalProducer; timeout: number; since: number } | undefined;
  /** Transactions in a row that outlived their time-out. */
  #timeouts = 0;
  #fencedAt: number[] = [];
  /** How many ids were given up because their coordinator did not end a transaction. */
  #stuckIds = 0;
  #isClosed = false;

  constructor(options: TransactionsOptions) {
    this.#options = options;
  }

  /** Takes a new producer if the last cannot be used again. The broker then ends any transaction that it left open. */
  async open(): Promise<TransactionalProducer> {
    if (this.#held) return this.#held.producer;
    const { broker, clock, clientId, compression, partitioner, transactionalId: firstId } = this.#options;
    const transactionalId = this.#stuckIds === 0 ? firstId : `${firstId}-${this.#stuckIds + 1}`;
    // On a cluster too slow for the usual time-out, nothing would ever commit.
    const timeout = Math.min(LONGEST_TIMEOUT, TIMEOUT * 2 ** Math.max(0, this.#timeouts - 1));
    const options = { clientId, compression, partitioner, transactionalId, transactionTimeout: timeout };
    const began = clock.now();
    const producer = await broker.transactionalProducer(options).catch(async (error: unknown) => {
      await this.#giveUpIdIfStuck(error, began);
      throw error;
    });
    this.#held = { producer, timeout, since: clock.now() };
    if (this.#isClosed) await this.#discard();
    return producer;
  }

  /** As `TransactionalProducer.transact`. Any error but a {@link BrokerError} is final. */
  async transact(records: readonly OutputRecord[], bytes: number, progress?: Progress): Promise<void> {
    const { clock } = this.#options;
    if (this.#held && this.#held.timeout > TIMEOUT && clock.now() - this.#held.since > MINUTE) await this.#discard();
    const producer = this.#held?.producer ?? (await this.open());
    const [began, timeout] = [clock.now(), this.#held?.timeout ?? TIMEOUT];
    try {
      await producer.transact(records, progress);
      this.#timeouts = 0;
      this.#resize(bytes, clock.now() - began);
    } catch (error) {
      const hasTimedOut = clock.now() - began >= timeout;
      if (hasTimedOut) this.#resize(bytes, timeout);
      await this.#giveUpIdIfStuck(error, began);
      if (!needsNewProducer(error)) throw error;
      await this.#discard();
      // The broker reports a time-out as fencing; only the time taken tells them apart.
      if (hasTimedOut) this.#timeouts++;
      else if ((error as BrokerError).code === 'producer-fenced') this.#countFencing(error);
      throw error;
    }
  }

  /** Ends the transaction that another id's holder left open. `open` has already done that for this one's id. */
  async fence(transactionalId: string): Promise<void> {
    const { broker, clientId, compression } = this.#options;
    if (transactionalId === this.#options.transactionalId) return;
    const options = { clientId, compression, transactionalId, transactionTimeout: TIMEOUT };
    await (await broker.transactionalProducer(options)).close();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#discard();
  }

  /** Adjusts `room` to the cluster's speed. A small transaction's duration says little about that. */
  #resize(bytes: number, duration: number): void {
    if (duration < TIMEOUT / 4) this.room = Math.max(this.room, Math.min(MOST_BYTES, 2 * bytes));
    else if (duration > TIMEOUT / 2 && bytes > LEAST_BYTES) {
      this.room = Math.max(LEAST_BYTES, (Math.min(this.room, bytes) * TIMEOUT) / 4 / duration);
    }
  }

  /**
   * Before Kafka 3.8, a coordinator can forget to end a transaction whose outcome it has decided, and then refuses the id
   * until it is reloaded (KAFKA-16352). Going on under another id is as safe as a restart: the group's generation does
   * the fencing, and reading stable offsets waits for that transaction's marker. A fixed id may be the only one allowed.
   */
  async #giveUpIdIfStuck(error: unknown, began: number): Promise<void> {
    const { clock, isFixedId } = this.#options;
    if (isFixedId || !isStillPending(error) || clock.now() - began < STUCK_AFTER) return;
    this.#stuckIds++;
    await this.#discard();
  }

  async #discard(): Promise<void> {
    const held = this.#held;
    this.#held = undefined;
    await held?.producer.close();
  }

  #countFencing(cause: unknown): void {
    const { clock, isFixedId, transactionalId } = this.#options;
    this.#fencedAt = [...this.#fencedAt.filter((time) => clock.now() - time < MINUTE), clock.now()];
    if (!isFixedId || this.#fencedAt.length < FENCINGS_A_MINUTE) return;
    throw new MillraceError('duplicate-instance', `Another process uses the transactional id ${transactionalId}.`, {
      next: 'Give every replica its own MILLRACE_INSTANCE.',
      cause,
    });
  }
}
