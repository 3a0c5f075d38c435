import type { OutputRecord } from '../broker/records.ts';
import { MillraceError } from '../core/errors.ts';
import { type Logger, withFields } from '../core/logger.ts';
import { youngArray } from '../core/young.ts';
import type { Attempt } from '../engine/index.ts';
import type { MiddlewareContext } from '../service/middleware.ts';
import type { ConsumerContext, ConsumerRecord } from './api.ts';
import { requireUnmatched } from './patterns.ts';
import { type KafkaPlatform, traced } from './platform.ts';
import { outputRecord } from './records.ts';
import type { Settings } from './settings.ts';

/** A consumer's `ctx`. Its functions are getters, so a handler may destructure them, and pays only for what it uses. */
export class RecordContext implements ConsumerContext, MiddlewareContext {
  readonly record: ConsumerRecord<unknown>;
  readonly #platform: KafkaPlatform;
  readonly #settings: Settings;
  readonly #attempt: Attempt;
  #outputs = youngArray<OutputRecord[]>();
  #state: 'open' | 'sealed' | 'committed' = 'open';
  #commitFailure: { readonly error: unknown } | undefined;

  constructor(platform: KafkaPlatform, settings: Settings, attempt: Attempt, record: ConsumerRecord<unknown>) {
    this.#platform = platform;
    this.#settings = settings;
    this.#attempt = attempt;
    this.record = record;
  }

  /** The engine's view of this run. */
  get run(): Attempt {
    return this.#attempt;
  }

  get group(): string {
    return this.#attempt.delivery.group;
  }

  get name(): string {
    return this.record.topic;
  }

  get messageId(): string {
    return this.#attempt.delivery.messageId;
  }

  get attempt(): number {
    return this.#attempt.number;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get log(): Logger {
    const { group, attempt, record } = this;
    const { topic, partition, offset } = record;
    const traceId = this.#attempt.traceparent?.split('-')[1];
    return withFields(this.#platform.logger, { group, topic, partition, offset, attempt, traceId });
  }

  get now(): () => number {
    return () => this.#platform.clock.now();
  }

  get produce(): ConsumerContext['produce'] {
    return (topic, record) => {
      if (this.#state !== 'open' || this.#attempt.isOver) {
        throw new MillraceError('handler-ended', `Nothing can be produced: the handler of ${this.group} has ended.`, {
          next: 'Await all that the handler starts, and stop when ctx.signal aborts.',
        });
      }
      const output = outputRecord('ctx.produce', topic, record);
      requireUnmatched(this.#settings, topic);
      const whole = traced(this.#platform, output, this.#attempt);
      // A batch's outputs wait for its end, and the garbage collector would copy their strings meanwhile.
      this.#outputs.push(this.#attempt.batch ? this.#platform.broker.pack(whole) : whole);
    };
  }

  get isCommitted(): boolean {
    return this.#state === 'committed';
  }

  /** Ends the handler's writing, and gives the records to commit with the offset. */
  seal(): readonly OutputRecord[] {
    if (this.#commitFailure) throw this.#commitFailure.error;
    if (this.#state === 'open') this.#state = 'sealed';
    return this.#outputs;
  }

  /** A database has committed this record's work, now or in an earlier run, with these outputs. */
  commitWith(outputs: readonly OutputRecord[]): void {
    this.#state = 'committed';
    this.#outputs = [...outputs];
  }

  savepoint(): (error: unknown) => void {
    const count = this.#outputs.length;
    return (error) => {
      if (this.#state === 'open') this.#outputs.length = count;
      // Only a retry can learn whether the database committed, so no middleware may answer in its place.
      if (this.#state === 'sealed') this.#commitFailure ??= { error };
    };
  }
}
