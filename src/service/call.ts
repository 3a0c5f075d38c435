import { BrokerError } from '../broker/errors.ts';
import { messageNamed } from '../catalog/lookup.ts';
import type { Command, Event, Message, Scope } from '../catalog/model.ts';
import type { Topic } from '../catalog/topic.ts';
import type { Topology } from '../catalog/topology.ts';
import type { Timer } from '../core/clock.ts';
import { deferred } from '../core/deferred.ts';
import { MillraceError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import { Failure } from '../core/verdicts.ts';
import type { FailureBody } from '../engine/source.ts';
import { InvalidInput } from '../engine/verdict.ts';
import { numberOption, type Receipt, type RequestOptions } from './options.ts';
import type { Platform } from './platform.ts';
import { readPayload, writtenVersion } from './reading.ts';
import type { Reply } from './reply-topic.ts';

/** Where a command's outcomes come. A result in an `older` version is only reported, and its topic may be gone. */
export function outcomeTopics(
  topology: Topology,
  { outcomes }: Command,
  where: { readonly scope: Scope; readonly client: string },
): { needed: string[]; older: string[] } {
  const { versions, current } = messageNamed(topology.catalog, outcomes.result).payload;
  const names = [outcomes.result, outcomes.failed, outcomes.accepted ?? []].flat();
  return {
    needed: names.map((name) => topology.topicOf(name, where)),
    older: versions.flatMap(({ major }) =>
      major < current ? topology.topicOf(outcomes.result, { ...where, major }) : [],
    ),
  };
}

/** Two windows: a new owner of the command's partition may have taken a repeat for the first copy. */
export function searchSpan({ dedupWindow }: Message): number {
  return 2 * dedupWindow;
}

/** The longest search for any of the commands that are answered on a topic. */
export function searchWindow(topology: Topology, topic: string): number {
  const named = (name: string) => messageNamed(topology.catalog, name);
  const commands = topology.topic(topic)?.messages.flatMap((name) => (named(name) as Event).outcome?.of ?? []) ?? [];
  return Math.max(0, ...commands.map((name) => searchSpan(named(name))));
}

/** One request that waits for its outcome. */
export class Call {
  readonly command: Command;
  readonly correlationId: string;
  isOver = false;
  /** Kafka has the command. */
  isSent = false;
  readonly #platform: Platform;
  readonly #logger: Logger;
  readonly #signal: AbortSignal | undefined;
  readonly #timer: Timer;
  readonly #outcome = deferred<unknown>();
  #onAccepted: (() => void) | undefined;

  constructor(platform: Platform, logger: Logger, command: Command, receipt: Receipt, options: RequestOptions) {
    const timeout = numberOption('timeout', options.timeout, 30_000);
    options.signal?.throwIfAborted();
    this.command = command;
    this.correlationId = receipt.correlationId;
    this.#platform = platform;
    this.#logger = logger;
    this.#onAccepted = options.onAccepted;
    this.#signal = options.signal;
    this.#signal?.addEventListener('abort', this.#abort);
    this.#timer = platform.clock.after(timeout, () => {
      const next = `It may still be handled: ask again with the messageId "${receipt.messageId}" to get that outcome.`;
      const problem = `${command.name} got no answer within ${timeout} ms`;
      const why = '`millrace lag` says what it waits for, such as a service that is not running.';
      if (this.isSent) this.fail(new MillraceError('request-timeout', `${problem}.`, { next: `${why} ${next}` }));
      else this.fail(new BrokerError('retry', 'request-timeout', `${problem}: Kafka has not taken it yet.`, { next }));
    });
    platform.onCall?.(this);
  }

  get outcome(): Promise<unknown> {
    return this.#outcome.promise;
  }

  isAnsweredOn(topic: string): boolean {
    return this.#outcomesOn(topic).length > 0;
  }

  /** A reply that bears this call's id. It may still answer another command that was sent with the same. */
  offer(reply: Reply): void {
    const { command, eventType } = reply.envelope;
    if (this.isOver || (command ?? this.command.name) !== this.command.name) return;
    const events = this.#outcomesOn(reply.topic);
    const isShared = (this.#platform.topology.topic(reply.topic)?.messages.length ?? 0) > 1;
    const event = isShared && eventType !== undefined ? events.find(({ action }) => action === eventType) : events[0];
    if (event?.name === this.command.outcomes.accepted && event) this.#accepted();
    else if (event) {
      this.#end();
      this.#read(event, reply).then(this.#outcome.resolve, this.#outcome.reject);
    }
  }

  fail(error: unknown): void {
    if (this.isOver) return;
    this.#end();
    this.#outcome.reject(error);
  }

  readonly #abort = (): void => this.fail(this.#signal?.reason);

  #end(): void {
    this.isOver = true;
    this.#timer.cancel();
    this.#signal?.removeEventListener('abort', this.#abort);
  }

  #accepted(): void {
    const onAccepted = this.#onAccepted;
    this.#onAccepted = undefined;
    // The callback runs apart from the reader, which serves other calls too.
    Promise.resolve()
      .then(onAccepted)
      .catch((error) => this.#logger.error({ name: this.command.name, error }, 'The onAccepted callback threw'));
  }

  async #read(event: Event, reply: Reply): Promise<unknown> {
    const { topology, payloads } = this.#platform;
    const version = writtenVersion(event, topology.topic(reply.topic) as Topic, reply.envelope);
    if (version?.major !== event.payload.current) {
      const problem = `${this.command.name} was answered in another version than ${event.payload.current}, which is read here.`;
      throw new MillraceError('unsupported-version', problem, {
        next: 'Deploy the service that handles it with the new version before callers move `current`.',
      });
    }
    try {
      const body = await readPayload(payloads, event, version, reply);
      if (event.name !== this.command.outcomes.failed) return body;
      const { code, message, details } = body as FailureBody;
      throw new Failure(code, message, details);
    } catch (error) {
      // Left as it is, it would count against the input of the handler that made this request.
      throw error instanceof InvalidInput ? new MillraceError('invalid-reply', error.message) : error;
    }
  }

  #outcomesOn(topic: string): Event[] {
    const { topology } = this.#platform;
    const { result, failed, accepted } = this.command.outcomes;
    const carried = topology.topic(topic)?.messages ?? [];
    return [result, failed, accepted].flatMap((name) =>
      name !== undefined && carried.includes(name) ? (messageNamed(topology.catalog, name) as Event) : [],
    );
  }
}
