import { MillraceError, messageOf } from '../core/errors.ts';
import { Failure, Reject, RetryAfter, Unavailable } from '../core/verdicts.ts';
import { young } from '../core/young.ts';
import { type Attempt, InvalidInput, mayBeOutage, type Route, reportOf } from '../engine/index.ts';
import type { ConsumerRecord } from './api.ts';
import { RecordContext } from './context.ts';
import { isOthersCopy } from './patterns.ts';
import type { KafkaPlatform } from './platform.ts';
import { consumerRecord } from './records.ts';
import type { Settings } from './settings.ts';

export type Handler = (record: ConsumerRecord<unknown>, ctx: RecordContext) => unknown;
type Outputs = ReturnType<Route['run']>;

/** Joins a consumer's handler to the engine. One route serves all its topics, so they share its `concurrency`. */
export class ConsumerRoute implements Route {
  readonly name: string;
  readonly retry: Route['retry'];
  readonly batch: Route['batch'];
  readonly concurrency: number;
  readonly timeout: number;
  readonly acknowledges = false;
  readonly failed = undefined;
  readonly #platform: KafkaPlatform;
  readonly #settings: Settings;
  readonly #handler: Handler;

  constructor(platform: KafkaPlatform, settings: Settings, handler: Handler) {
    this.name = settings.group;
    this.retry = settings.retry;
    this.batch = settings.batch;
    this.concurrency = settings.concurrency;
    this.timeout = settings.timeout;
    this.#platform = platform;
    this.#settings = settings;
    this.#handler = handler;
  }

  run(attempt: Attempt): Outputs {
    const record = consumerRecord(attempt.delivery);
    if (isOthersCopy(this.#settings, record)) return [];
    const { decode } = this.#settings;
    if (!decode || record.value === null) return this.#call(attempt, record);
    let decoded: unknown;
    try {
      decoded = decode(record.value, record);
    } catch (thrown) {
      return refuse(thrown);
    }
    if (!isThenable(decoded)) return this.#call(attempt, withValue(record, decoded));
    const call = (value: unknown): Outputs => (attempt.isOver ? [] : this.#call(attempt, withValue(record, value)));
    return Promise.resolve(decoded).then(call, refuse);
  }

  #call(attempt: Attempt, record: ConsumerRecord<unknown>): Outputs {
    const context = new RecordContext(this.#platform, this.#settings, attempt, record);
    const handler = this.#handler;
    const returned = handler(record, context);
    return isThenable(returned) ? Promise.resolve(returned).then(() => context.seal()) : context.seal();
  }
}

/** Spelled out, since a spread with a field added takes several times as long. */
function withValue(
  { topic, partition, offset, timestamp, key, headers }: ConsumerRecord,
  value: unknown,
): ConsumerRecord<unknown> {
  return young({ topic, partition, offset, timestamp, key, value, headers });
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** A decoder's error is the record's fault, unless it is a verdict or says that something could not be reached. */
function refuse(thrown: unknown): never {
  if ([Unavailable, RetryAfter, Reject, Failure].some((kind) => thrown instanceof kind) || mayBeOutage(thrown))
    throw thrown;
  const problem = thrown instanceof MillraceError ? thrown.message : `decode refused the value: ${messageOf(thrown)}`;
  throw new InvalidInput('invalid-payload', problem, reportOf(thrown).detail);
}
