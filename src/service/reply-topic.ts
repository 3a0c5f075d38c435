import type { Broker, Reader } from '../broker/broker.ts';
import type { BrokerError } from '../broker/errors.ts';
import type { InputRecord, TopicPartition } from '../broker/records.ts';
import type { Clock } from '../core/clock.ts';
import { type Following, follow, placesOf } from '../engine/follow.ts';
import { ID_WINDOW, RecentIds } from '../engine/recent-ids.ts';
import { Envelope } from '../envelope/envelope.ts';

export interface Reply {
  readonly topic: string;
  readonly record: InputRecord;
  readonly envelope: Envelope;
}

export interface ReplyTopicOptions {
  readonly broker: Broker;
  readonly reader: Reader;
  readonly clock: Clock;
  readonly topic: string;
  /** Replies to others are passed over. */
  readonly caller: string;
  /** How far back a search may reach, in milliseconds. */
  readonly window: number;
  arrived(reply: Reply): void;
  trouble(error: BrokerError): void;
}

interface ReplyPartition {
  readonly place: TopicPartition;
  /** Everything from here on has yet to arrive. */
  position: number;
  /** What arrived since the first search, and what that search read from before. */
  recent: RecentIds | undefined;
  past: RecentIds | undefined;
}

/** One command can take several offsets here: `accepted`, its outcome, and a transaction marker for each. */
const REACH = 4 * ID_WINDOW;

/**
 * A topic that a caller's outcomes come on. It is read without a group, so every process of the caller sees them all.
 *
 * A duplicate command gets no second reply, so a caller that repeats an id needs the first. The first such search reads
 * the deduplication window once; from then on an index of where each reply stands is kept up to date.
 */
export class ReplyTopic {
  readonly #options: ReplyTopicOptions;
  readonly #feeds = new Set<Following>();
  #partitions: ReplyPartition[] = [];
  #indexed: Promise<unknown> | undefined;

  constructor(options: ReplyTopicOptions) {
    this.#options = options;
  }

  /** Once this resolves, no later reply is missed. False if the topic does not exist. */
  async open(): Promise<boolean> {
    const { broker, topic } = this.#options;
    const places = (await placesOf(broker, [topic])).slice(this.#partitions.length);
    // A partition that was added since may already hold replies.
    const ends = await broker.listOffsets(places, this.#partitions.length > 0 ? 'earliest' : 'stable');
    for (const [index, place] of places.entries()) {
      if (!this.#partitions[place.partition]) this.#watch(place, ends[index] ?? 0);
    }
    return this.#partitions.length > 0;
  }

  /** Outcomes that were already written for this command, no earlier than `since`. */
  async search(command: string, messageId: string, since: number): Promise<Reply[]> {
    this.#indexed ??= Promise.all(this.#partitions.map((partition) => this.#index(partition))).catch((error) => {
      this.#indexed = undefined;
      throw error;
    });
    await this.#indexed;
    const replies: Reply[] = [];
    for (const { place, past, recent } of this.#partitions) {
      // A responder that is not millrace may not name the command.
      const hits = [past, recent].flatMap((ids) => [ids?.find(command, messageId), ids?.find('', messageId)]);
      for (const hit of hits) {
        if (hit && hit.time >= since)
          await this.#read(place, hit.offset, hit.offset + 1, (reply) => replies.push(reply));
      }
    }
    return replies;
  }

  close(): void {
    for (const feed of this.#feeds) feed.close();
  }

  #watch(place: TopicPartition, position: number): void {
    const recent = this.#indexed && new RecentIds(this.#options.window, REACH);
    const partition: ReplyPartition = { place, position, recent, past: undefined };
    this.#partitions[place.partition] = partition;
    void this.#read(place, position, Number.POSITIVE_INFINITY, (reply) => {
      partition.position = reply.record.offset + 1;
      if (partition.recent) this.#remember(partition.recent, reply);
      this.#options.arrived(reply);
    });
  }

  async #index(partition: ReplyPartition): Promise<void> {
    const { broker, clock, window } = this.#options;
    const { place, position } = partition;
    const past = new RecentIds(window, REACH);
    partition.recent = new RecentIds(window, REACH);
    const [first = 0] = await broker.listOffsets([place], { time: Math.max(0, clock.now() - window) });
    await this.#read(place, Math.max(first, position - REACH), position, (reply) => this.#remember(past, reply));
    partition.past = past;
  }

  #remember(ids: RecentIds, { record, envelope }: Reply): void {
    const id = envelope.causationId ?? envelope.correlationId;
    if (id === undefined || envelope.eventType === 'accepted') return;
    ids.add(envelope.command ?? '', id, record.offset, record.timestamp, this.#options.clock.now());
  }

  async #read(place: TopicPartition, from: number, until: number, take: (reply: Reply) => void): Promise<void> {
    const { broker, reader, topic, caller, trouble } = this.#options;
    const each = (record: InputRecord): void => {
      const envelope = new Envelope(record.headers);
      if ((envelope.replyToClient ?? caller) === caller) take({ topic, record, envelope });
    };
    const feed = follow({ broker, reader, place, from, until, thenStop: true, each, trouble });
    this.#feeds.add(feed);
    await feed.caughtUp;
    this.#feeds.delete(feed);
  }
}
