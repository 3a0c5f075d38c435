import { initProducerIdV4 } from '@platformatic/kafka';
import type { Producer, ProducerOptions } from '../../broker/broker.ts';
import type { OutputRecord } from '../../broker/records.ts';
import { type Deferred, deferred } from '../../core/deferred.ts';
import type { Codecs } from '../batch/compression.ts';
import type { ProducerEpoch } from '../batch/encoder.ts';
import type { Channel } from '../channel.ts';
import type { Cluster } from '../cluster.ts';
import { asKafkaError, check, closedError, type KafkaError } from '../error-codes.ts';
import { PATIENCE } from '../retry.ts';
import { blame, Destinations, route } from './destinations.ts';
import { produce } from './requests.ts';
import { Sender } from './sender.ts';

/** A record with the caller who waits for it. */
interface Letter extends OutputRecord {
  readonly original: OutputRecord;
  resolve(): void;
  reject(error: KafkaError): void;
}

/** An idempotent producer. What is sent within one turn of the event loop shares a batch; nothing lingers. */
export class KafkaProducer implements Producer {
  readonly #cluster: Cluster;
  readonly #channel: Channel;
  readonly #destinations: Destinations;
  /** By topic: not yet given to the sender. */
  readonly #waiting = new Map<string, Letter[]>();
  /** Topics whose letters wait for their partition count or for the producer id. */
  readonly #preparing = new Set<string>();
  #sender: Sender<Letter> | undefined;
  #initialising: Promise<ProducerEpoch> | undefined;
  #isFlushDue = false;
  #unsettled = 0;
  #drained: Deferred<void> | undefined;

  constructor(cluster: Cluster, codecs: Codecs, options: ProducerOptions) {
    this.#cluster = cluster;
    this.#channel = cluster.channel({ clientId: options.clientId, requestTimeout: 10_000 });
    this.#destinations = new Destinations(cluster.metadata, codecs, options);
  }

  send(original: OutputRecord): Promise<void> {
    if (this.#drained || this.#channel.signal.aborted) return Promise.reject(closedError());
    return new Promise((resolve, reject) => {
      const { topic, partition, key, value, headers, timestamp } = original;
      const letter = { topic, partition, key, value, headers, timestamp, original, resolve, reject };
      const letters = this.#waiting.get(topic);
      if (letters) letters.push(letter);
      else this.#waiting.set(topic, [letter]);
      this.#unsettled++;
      if (!this.#isFlushDue) setImmediate(this.#flush);
      this.#isFlushDue = true;
    });
  }

  async close(): Promise<void> {
    this.#drained ??= deferred();
    if (this.#unsettled > 0) await this.#drained.promise;
    this.#channel.close();
  }

  readonly #flush = (): void => {
    this.#isFlushDue = false;
    for (const [topic, letters] of this.#waiting) {
      if (this.#preparing.has(topic)) continue;
      const destination = this.#destinations.get(topic);
      const count = this.#destinations.partitionCount(destination);
      if (count === 0 || !this.#sender) {
        void this.#prepare(topic);
        continue;
      }
      this.#waiting.delete(topic);
      for (const [partition, routed] of route(destination, letters, count)) {
        this.#sender.add(destination, partition, routed);
      }
    }
    this.#sender?.pump();
  };

  async #prepare(topic: string): Promise<void> {
    this.#preparing.add(topic);
    try {
      await this.#destinations.discover(this.#destinations.get(topic), this.#channel);
      if (!this.#sender) this.#start(await this.#newId());
    } catch (thrown) {
      this.#settled(this.#waiting.get(topic) ?? [], asKafkaError(thrown));
      this.#waiting.delete(topic);
    }
    this.#preparing.delete(topic);
    this.#flush();
  }

  #start(epoch: ProducerEpoch): void {
    this.#sender ??= new Sender({
      metadata: this.#cluster.metadata,
      channel: this.#channel,
      api: produce,
      epoch,
      transactionalId: undefined,
      patience: PATIENCE,
      settled: this.#settled,
      renew: () => this.#newId(),
    });
  }

  /** Calls that come together share an id. */
  #newId(): Promise<ProducerEpoch> {
    const ask = (): Promise<ProducerEpoch> =>
      this.#cluster.metadata.askAny(async (address) => {
        const answer = await this.#channel.send(address, initProducerIdV4.api, null, PATIENCE, -1n, -1);
        check(answer.errorCode);
        return answer;
      });
    this.#initialising ??= this.#channel.retry(ask).finally(() => {
      this.#initialising = undefined;
    });
    return this.#initialising;
  }

  readonly #settled = (letters: readonly Letter[], error?: KafkaError): void => {
    for (const letter of letters) {
      if (error) letter.reject(blame(error, [letter.original]));
      else letter.resolve();
    }
    this.#unsettled -= letters.length;
    if (this.#unsettled === 0) this.#drained?.resolve();
  };
}
