import { BrokerError } from '../broker/errors.ts';
import type { OutputRecord } from '../broker/records.ts';
import type { Command, Event } from '../catalog/model.ts';
import { MillraceError } from '../core/errors.ts';
import { type Logger, withFields } from '../core/logger.ts';
import { Unavailable } from '../core/verdicts.ts';
import type { Attempt } from '../engine/attempt.ts';
import type { Task } from '../engine/task.ts';
import { headersByName, headerText, type Version } from '../envelope/envelope.ts';
import { type Cause, outputId } from '../envelope/ids.ts';
import type { Context } from './api.ts';
import { type Composer, receiptOf, type Stamp } from './composer.ts';
import type { Receipt } from './options.ts';
import type { Platform } from './platform.ts';
import type { Requester } from './requester.ts';
import type { HandlerRoute } from './route.ts';

/** The service or client in which a handler runs. */
export interface Host {
  readonly platform: Platform;
  readonly logger: Logger;
  readonly composer: Composer;
  readonly requester: Requester;
  /** Whether everything that it may write can be composed without waiting. */
  readonly isPrepared: boolean;
  prepare(): Promise<void>;
  /** These throw unless the catalog allows it. */
  commandToSend(name: string): Command;
  eventToPublish(name: string): Event;
}

export function causeOf({ partition, route, client, messageId }: Task): Cause {
  return { group: partition.group, name: route.name, client, messageId };
}

/** The stamp of a task's `ordinal`th output of this name. */
export function stampAfter(task: Task, name: string, ordinal: number): Stamp {
  const { envelope, messageId } = task;
  return {
    messageId: outputId(causeOf(task), name, ordinal),
    correlationId: envelope.correlationId ?? messageId,
    causationId: messageId,
    traceparent: (task.attempt ?? envelope).traceparent,
    tracestate: envelope.tracestate,
  };
}

/** A handler's `ctx`. Everything is a getter, so a handler pays for what it uses, and may destructure the rest. */
export class HandlerContext implements Context {
  readonly #route: HandlerRoute;
  readonly #attempt: Attempt;
  readonly written: Version;
  readonly resultMajor: number;
  #outputs: OutputRecord[] | undefined;
  #ordinals: Map<string, number> | undefined;
  #headers: Record<string, string> | undefined;
  #isSealed = false;

  constructor(route: HandlerRoute, attempt: Attempt, written: Version, resultMajor: number) {
    this.#route = route;
    this.#attempt = attempt;
    this.written = written;
    this.resultMajor = resultMajor;
  }

  /** The engine's view of this run. */
  get run(): Attempt {
    return this.#attempt;
  }

  get messageId(): string {
    return this.#attempt.task.messageId;
  }

  get correlationId(): string {
    return this.#attempt.task.envelope.correlationId ?? this.messageId;
  }

  get causationId(): string | undefined {
    return this.#attempt.task.envelope.causationId;
  }

  get client(): string | undefined {
    return this.#attempt.task.client;
  }

  get key(): string | undefined {
    return headerText(this.#attempt.task.record.key);
  }

  get attempt(): number {
    return this.#attempt.number;
  }

  get version(): string {
    return `${this.written.major}.${this.written.revision ?? 0}`;
  }

  get headers(): Record<string, string> {
    this.#headers ??= headersByName(this.#attempt.task.record.headers);
    return this.#headers;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get log(): Logger {
    const { messageId, correlationId, client, attempt } = this;
    const traceId = this.#attempt.traceparent?.split('-')[1];
    const fields = { name: this.#route.name, messageId, correlationId, client, attempt, traceId };
    return withFields(this.#route.host.logger, fields);
  }

  get publish(): Context['publish'] {
    return (name, body, options) => {
      const { host } = this.#route;
      const event = host.eventToPublish(name);
      const stamp = this.#stamp(name);
      // Only the topic is trusted to name the client: on a shared one, anyone can write any header.
      const client = options?.client ?? this.#attempt.task.partition.source.client;
      return this.#buffer(stamp, host.composer.event(event, body, stamp, client));
    };
  }

  get send(): Context['send'] {
    return (name, body) => {
      const { host } = this.#route;
      const command = host.commandToSend(name);
      const stamp = this.#stamp(name);
      return this.#buffer(stamp, [host.composer.command(command, body, stamp, 'internal')]);
    };
  }

  get request(): Context['request'] {
    return async (name, body, options) => {
      const { host } = this.#route;
      const command = host.commandToSend(name);
      const stamp = this.#stamp(name);
      const { timeout, onAccepted } = options ?? {};
      this.#attempt.openRequests++;
      host.platform.isolation.countRequest(name, 1);
      try {
        const { messageId } = stamp;
        return await host.requester.request(command, body, stamp, {
          timeout,
          onAccepted,
          messageId,
          signal: this.signal,
        });
      } catch (error) {
        // Trouble with the cluster is no fault of the message, and must not use up its attempts.
        const isOutage = error instanceof BrokerError && error.remedy !== 'withhold';
        throw isOutage ? new Unavailable(error.message, { cause: error }) : error;
      } finally {
        this.#attempt.openRequests--;
        host.platform.isolation.countRequest(name, -1);
      }
    };
  }

  /**
   * Ends the handler's writing, and gives all that it wrote, its result last. Only the first call gives anything, so a
   * wrapper that stores the records in an outbox leaves the engine none to write.
   */
  seal(result: unknown): OutputRecord[] {
    if (this.#isSealed || this.#attempt.isOver) return [];
    const answer = this.#route.resultOf(this, result);
    this.#isSealed = true;
    return this.#outputs ? this.#outputs.concat(answer) : answer;
  }

  /** Ends it with nothing to write, not even a result: an earlier run has written everything. */
  dismiss(): void {
    this.#isSealed = true;
  }

  #stamp(name: string): Stamp {
    if (this.#isSealed || this.#attempt.isOver) {
      throw new MillraceError(
        'handler-ended',
        `${name} cannot be written: the handler of ${this.#route.name} has ended.`,
        {
          next: 'Await all that the handler starts, and stop when ctx.signal aborts.',
        },
      );
    }
    this.#ordinals ??= new Map();
    const ordinal = this.#ordinals.get(name) ?? 0;
    this.#ordinals.set(name, ordinal + 1);
    return stampAfter(this.#attempt.task, name, ordinal);
  }

  #buffer(stamp: Stamp, records: OutputRecord[]): Receipt {
    if (this.#outputs) this.#outputs.push(...records);
    else this.#outputs = records;
    return receiptOf(stamp);
  }
}
