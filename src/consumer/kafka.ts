import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Producer } from '../broker/broker.ts';
import type { OutputRecord } from '../broker/records.ts';
import { MillraceError } from '../core/errors.ts';
import { young } from '../core/young.ts';
import { Writer } from '../engine/index.ts';
import { batched } from '../service/batches.ts';
import { ConnectionHost } from '../service/connection-host.ts';
import { type Middleware, Middlewares } from '../service/middleware.ts';
import { randomInstance } from '../service/platform.ts';
import type {
  ConsumeBatchOptions,
  ConsumeOptions,
  Consumer,
  ConsumerRecord,
  Kafka,
  ProducerRecord,
  ProducerTransaction,
  RecordBatchHandler,
  RecordHandler,
  RecordItem,
} from './api.ts';
import { ConsumerHost } from './consumer.ts';
import type { RecordContext } from './context.ts';
import { type KafkaPlatform, traced, transactionsFor } from './platform.ts';
import { outputRecord } from './records.ts';
import type { Handler } from './route.ts';
import { batchSettingsOf, type Settings, settingsOf } from './settings.ts';

/** The `Kafka` of api.ts. */
export class KafkaHost extends ConnectionHost implements Kafka {
  readonly platform: KafkaPlatform;
  /** Awaited once the consumers have stopped. A store finishes its clean-up here. */
  readonly beforeClose: (() => Promise<void>)[] = [];
  readonly #consumers: ConsumerHost[] = [];
  readonly #middlewares = new Middlewares<RecordContext>();
  #producer: Producer | undefined;
  #writer: Writer | undefined;
  /** Later than `isClosing`: a handler that is finishing may still write. */
  #isClosed = false;

  constructor(platform: KafkaPlatform) {
    super(platform.broker);
    this.platform = platform;
    platform.observer?.connected?.({ name: platform.clientId, env: process.env.MILLRACE_ENV ?? '', senders: [] });
  }

  override get isBusy(): boolean {
    return this.#writer?.isBusy || this.#consumers.some(({ isBusy }) => isBusy);
  }

  hosts(): readonly ConsumerHost[] {
    return this.#consumers;
  }

  consume<Value>(options: ConsumeOptions<Value>, handler: RecordHandler<Value>): Consumer<Value> {
    return this.#add(settingsOf('consume', options), handler as Handler) as Consumer<Value>;
  }

  consumeBatch<Value>(options: ConsumeBatchOptions<Value>, handler: RecordBatchHandler<Value>): Consumer<Value> {
    const settings = batchSettingsOf(options);
    const itemOf = (record: ConsumerRecord<Value>, ctx: RecordContext) => young({ record, ctx }) as RecordItem<Value>;
    const run = batched(handler, { name: settings.group, logger: this.platform.logger, hasResults: false, itemOf });
    return this.#add(settings, run as Handler) as Consumer<Value>;
  }

  use(middleware: Middleware<RecordContext>): this {
    for (const { lifecycle } of this.#consumers) lifecycle.requireStopped('add middleware');
    this.#middlewares.add(middleware);
    return this;
  }

  async produce(topic: string, record: ProducerRecord): Promise<void> {
    const { broker, clientId, writing } = this.platform;
    const output = traced(this.platform, outputRecord('kafka.produce', topic, record));
    if (this.#isClosed) throw closed();
    this.#producer ??= broker.producer({ ...writing, clientId: `${clientId}.producer.${randomInstance()}` });
    await this.#producer.send(output);
  }

  async transaction<Value>(write: (tx: ProducerTransaction) => Value | Promise<Value>): Promise<Value> {
    const { platform } = this;
    const records: OutputRecord[] = [];
    let isSealed = false;
    const produce = (topic: string, record: ProducerRecord): void => {
      if (isSealed) throw transactionEnded();
      records.push(traced(platform, outputRecord('tx.produce', topic, record)));
    };
    let value: Value;
    try {
      value = await write({ produce });
    } finally {
      isSealed = true;
    }
    if (this.#isClosed) throw closed();
    this.#writer ??= new Writer(transactionsFor(platform, platform.clientId), platform.clock);
    if (records.length > 0) await this.#writer.write(records);
    return value;
  }

  protected async closeWriters(): Promise<void> {
    // A write that was begun in this turn of the event loop is still made.
    await nextTurn();
    this.#isClosed = true;
    await Promise.all([this.#producer?.close(), this.#writer?.close(), ...this.beforeClose.map((finish) => finish())]);
  }

  #add(settings: Settings, handler: Handler): ConsumerHost {
    const requireOpen = (): void => {
      if (this.isClosing) throw closed();
    };
    requireOpen();
    const earlier = this.#consumers.filter(({ group }) => group === settings.group).length;
    const name = earlier === 0 ? settings.group : `${settings.group}#${earlier + 1}`;
    const [platform, middlewares] = [this.platform, this.#middlewares];
    const consumer = new ConsumerHost({ platform, name, settings, handler, middlewares, requireOpen });
    this.#consumers.push(consumer);
    return consumer;
  }
}

function closed(): MillraceError {
  return new MillraceError('closed', 'The connection has been closed.', { next: 'Call connectKafka() again.' });
}

function transactionEnded(): MillraceError {
  return new MillraceError('transaction-ended', 'This transaction has ended, so the record was not written.', {
    next: 'Await all that its function starts.',
  });
}
