import { deliver, type PackedSink, type PartitionFeed, type PartitionSink, type Reader } from '../../broker/broker.ts';
import { BrokerError } from '../../broker/errors.ts';
import { type InputRecord, type PackedInput, partitionName, type TopicPartition } from '../../broker/records.ts';
import { byteLength } from '../../core/bytes.ts';
import type { PartitionLog } from './partition-log.ts';
import { asBrokerError, type Session } from './session.ts';

export function memoryReader(session: Session, offsetsPerDelivery: number): Reader {
  const feeds = new Set<Feed>();
  const close = (): void => {
    session.parts.delete(close);
    for (const feed of feeds) feed.close();
  };
  session.parts.add(close);
  return {
    open(partition, position, sink) {
      const feed = new Feed({ session, partition, sink, offsetsPerDelivery, feeds }, position);
      if (!session.parts.has(close)) feed.close();
      return feed;
    },
    close: async () => close(),
  };
}

interface FeedOptions {
  readonly session: Session;
  readonly partition: TopicPartition;
  readonly sink: PartitionSink | PackedSink;
  readonly offsetsPerDelivery: number;
  readonly feeds: Set<Feed>;
}

class Feed implements PartitionFeed {
  readonly #options: FeedOptions;
  #position: number;
  #log: PartitionLog | undefined;
  #state: 'flowing' | 'paused' | 'closed' = 'flowing';
  #delivering = false;

  constructor(options: FeedOptions, position: number) {
    this.#options = options;
    this.#position = position;
    options.feeds.add(this);
    this.#wake();
  }

  pause(): void {
    if (this.#state === 'flowing') this.#state = 'paused';
  }

  resume(): void {
    if (this.#state === 'paused') this.#state = 'flowing';
    this.#wake();
  }

  close(): void {
    this.#state = 'closed';
    this.#log?.watchers.delete(this.#wake);
    this.#options.feeds.delete(this);
  }

  readonly #wake = (): void => {
    if (!this.#delivering) void this.#deliverAll();
  };

  get #hasNews(): boolean {
    return this.#state === 'flowing' && (!this.#log || this.#position < this.#log.stableEnd);
  }

  async #deliverAll(): Promise<void> {
    const { session, partition, sink } = this.#options;
    this.#delivering = true;
    while (this.#hasNews) {
      let log: PartitionLog;
      try {
        await session.step({ name: 'deliver', partition });
        log = session.server.topics.log(partition);
      } catch (error) {
        if (this.#state !== 'flowing') break;
        sink.error(asBrokerError(error));
        if (this.#hasNews) await session.backOff();
        continue;
      }
      if (this.#state === 'flowing') this.#deliver(log);
    }
    this.#delivering = false;
  }

  #deliver(log: PartitionLog): void {
    const { partition, sink, offsetsPerDelivery } = this.#options;
    const from = this.#position;
    this.#log = log;
    log.watchers.add(this.#wake);
    if (from < log.start || from > log.end) {
      this.close();
      const problem = `${partitionName(partition)} holds the offsets from ${log.start} to ${log.end}, not ${from}.`;
      sink.error(new BrokerError('configure', 'offset-out-of-range', problem));
    } else if (from < log.stableEnd) {
      this.#position = Math.min(log.stableEnd, from + offsetsPerDelivery);
      const records = log.read(from, this.#position).map(({ record }) => packed(record));
      deliver(sink, records, this.#position, log.stableEnd);
    }
  }
}

function packed(record: InputRecord): PackedInput {
  const size = [record.key, record.value, ...record.headers.flat()].reduce((sum, field) => sum + byteLength(field), 0);
  const { offset, timestamp } = record;
  const self: PackedInput = { offset, timestamp, size, unpack: () => record, detach: () => self };
  return self;
}
