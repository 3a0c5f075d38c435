import type { Producer, Reader } from '../broker/broker.ts';
import type { BrokerError } from '../broker/errors.ts';
import type { Command, Scope } from '../catalog/model.ts';
import { MillraceError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import { Complaints } from '../engine/complaints.ts';
import { Call, outcomeTopics, searchSpan, searchWindow } from './call.ts';
import type { Composer, Stamp } from './composer.ts';
import type { RequestOptions } from './options.ts';
import { compressionOf, type Platform, randomInstance, requireTopics } from './platform.ts';
import { type Reply, ReplyTopic } from './reply-topic.ts';

export interface RequesterOptions {
  readonly platform: Platform;
  readonly composer: Composer;
  readonly logger: Logger;
  /** The client or service that calls. */
  readonly caller: string;
  readonly scope: Scope;
}

/** How often a caller looks for partitions that were added to its reply topics. */
const REFRESH = 10_000;

/** Sends one caller's commands outside any transaction, and matches outcomes to the calls that wait for them. */
export class Requester {
  readonly #options: RequesterOptions;
  readonly #complaints: Complaints;
  readonly #instance = randomInstance();
  readonly #replyTopics = new Map<string, ReplyTopic>();
  /** By command: resolves when its outcomes can no longer be missed. */
  readonly #listening = new Map<string, { readonly topics: Promise<ReplyTopic[]>; checkedAt: number }>();
  /** By message id. The same id may be asked for twice at once. */
  readonly #calls = new Map<string, Call[]>();
  #producer: Producer | undefined;
  #reader: Reader | undefined;
  #isClosed = false;

  constructor(options: RequesterOptions) {
    this.#options = options;
    this.#complaints = new Complaints(options.logger, options.platform.clock);
  }

  async send(command: Command, body: unknown, stamp: Stamp): Promise<void> {
    const { composer, scope, caller } = this.#options;
    if (command.framing !== 'bare') await composer.prepare([command], { scope, client: caller });
    await this.#producing().send(composer.command(command, body, stamp, scope));
  }

  /** Where `options` has the `messageId`, the command may have been sent before, and its outcome is also looked up. */
  async request(command: Command, body: unknown, stamp: Stamp, options: RequestOptions = {}): Promise<unknown> {
    const { platform, logger } = this.#options;
    const call = new Call(platform, logger, command, stamp, options);
    this.#calls.set(stamp.messageId, [...(this.#calls.get(stamp.messageId) ?? []), call]);
    this.#ask(call, body, stamp, options.messageId !== undefined).catch((error) => call.fail(error));
    try {
      return await call.outcome;
    } finally {
      const others = this.#calls.get(stamp.messageId)?.filter((other) => other !== call) ?? [];
      if (others.length > 0) this.#calls.set(stamp.messageId, others);
      else this.#calls.delete(stamp.messageId);
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const call of this.#everyCall()) call.fail(closed());
    for (const topic of this.#replyTopics.values()) topic.close();
    await Promise.all([this.#producer?.close(), this.#reader?.close()]);
  }

  async #ask(call: Call, body: unknown, stamp: Stamp, mayBeRepeat: boolean): Promise<void> {
    const { platform, composer, scope, caller } = this.#options;
    const { command } = call;
    if (command.framing !== 'bare') await composer.prepare([command], { scope, client: caller });
    // Composed before any wait, so that the caller may reuse its object, and bad input fails with no cluster involved.
    const record = composer.command(command, body, stamp, scope);
    const topics = await this.#listen(command);
    if (call.isOver) return;
    const since = platform.clock.now() - searchSpan(command);
    const searches = mayBeRepeat ? topics.map((topic) => topic.search(command.name, stamp.messageId, since)) : [];
    const sent = this.#producing()
      .send(record)
      .then(() => {
        call.isSent = true;
      });
    const [, ...found] = await Promise.all([sent, ...searches]);
    for (const reply of found.flat().sort((a, b) => a.record.timestamp - b.record.timestamp)) call.offer(reply);
  }

  #listen(command: Command): Promise<ReplyTopic[]> {
    const now = this.#options.platform.clock.now();
    const known = this.#listening.get(command.name);
    if (known && now - known.checkedAt >= REFRESH) {
      known.checkedAt = now;
      this.#open(command).catch(() => this.#listening.delete(command.name));
    }
    if (known) return known.topics;
    const topics = this.#open(command);
    this.#listening.set(command.name, { topics, checkedAt: now });
    topics.catch(() => this.#listening.delete(command.name));
    return topics;
  }

  async #open(command: Command): Promise<ReplyTopic[]> {
    const { platform, scope, caller } = this.#options;
    const { needed, older } = outcomeTopics(platform.topology, command, { scope, client: caller });
    await requireTopics(platform, caller, needed);
    const topics = [...new Set([...needed, ...older])].map((name) => this.#replyTopic(name));
    await Promise.all(topics.map((topic) => topic.open()));
    return topics;
  }

  #replyTopic(name: string): ReplyTopic {
    const { platform, caller } = this.#options;
    const { broker, clock, topology } = platform;
    if (this.#isClosed) throw closed();
    this.#reader ??= broker.reader({ clientId: `${caller}.replies.${this.#instance}` });
    const topic =
      this.#replyTopics.get(name) ??
      new ReplyTopic({
        ...{ broker, clock, caller, reader: this.#reader, topic: name, window: searchWindow(topology, name) },
        arrived: (reply) => this.#deliver(reply),
        trouble: (error) => this.#trouble(name, error),
      });
    this.#replyTopics.set(name, topic);
    return topic;
  }

  #deliver(reply: Reply): void {
    const { causationId, correlationId } = reply.envelope;
    const calls =
      causationId === undefined
        ? this.#everyCall().filter((call) => call.correlationId === correlationId)
        : this.#calls.get(causationId);
    for (const call of calls ?? []) call.offer(reply);
  }

  #trouble(topic: string, error: BrokerError): void {
    this.#complaints.report('Reading replies', error, { topic });
    if (error.remedy !== 'configure') return;
    for (const call of this.#everyCall()) if (call.isAnsweredOn(topic)) call.fail(error);
  }

  #everyCall(): Call[] {
    return [...this.#calls.values()].flat();
  }

  #producing(): Producer {
    const { platform, caller } = this.#options;
    if (this.#isClosed) throw closed();
    const clientId = `${caller}.producer.${this.#instance}`;
    this.#producer ??= platform.broker.producer({ clientId, compression: compressionOf(platform.topology) });
    return this.#producer;
  }
}

export function closed(): MillraceError {
  return new MillraceError('closed', 'The system has been closed.', { next: 'Call connect() again.' });
}
