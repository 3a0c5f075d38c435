import type { Progress, TransactionalProducer, TransactionalProducerOptions } from '../../broker/broker.ts';
import type { OutputRecord, TopicPartition } from '../../broker/records.ts';
import { deferred } from '../../core/deferred.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Codecs } from '../batch/compression.ts';
import type { ProducerEpoch } from '../batch/encoder.ts';
import type { Channel } from '../channel.ts';
import type { Cluster } from '../cluster.ts';
import { asKafkaError, closedError, gravest, KafkaError } from '../error-codes.ts';
import { blame, type Destination, Destinations, route } from './destinations.ts';
import { produce, produceAndAdd } from './requests.ts';
import { Sender } from './sender.ts';
import type { Settled } from './stream.ts';
import { TransactionRequests } from './transaction-requests.ts';

/** A transaction's records for one partition. */
interface Load extends TopicPartition {
  readonly destination: Destination;
  readonly records: readonly OutputRecord[];
}

const REQUEST_TIMEOUT = 10_000;

/** One holder of a transactional id, from its initialisation until it is fenced or loses track of an outcome. */
export class TransactionSession implements TransactionalProducer {
  readonly #cluster: Cluster;
  readonly #options: TransactionalProducerOptions;
  /** Two, so that on a broker that is both coordinator and leader the offsets need not queue behind the records. */
  readonly #control: Channel;
  readonly #data: Channel;
  readonly #requests: TransactionRequests;
  readonly #destinations: Destinations;
  #epoch!: ProducerEpoch;
  /** Holds the sequence numbers, and so lasts as long as the epoch. */
  #sender: Sender<OutputRecord> | undefined;
  #settled: Settled<OutputRecord> = () => {};
  #mustAbort = false;
  #mustBumpEpoch = false;
  #isBusy = false;
  #spent: KafkaError | undefined;

  static async open(cluster: Cluster, codecs: Codecs, options: TransactionalProducerOptions) {
    const session = new TransactionSession(cluster, codecs, options);
    try {
      session.#epoch = await session.#requests.initialise();
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  private constructor(cluster: Cluster, codecs: Codecs, options: TransactionalProducerOptions) {
    this.#cluster = cluster;
    this.#options = options;
    this.#control = cluster.channel({ clientId: options.clientId, requestTimeout: REQUEST_TIMEOUT });
    this.#data = cluster.channel({ clientId: options.clientId, requestTimeout: REQUEST_TIMEOUT });
    this.#requests = new TransactionRequests(cluster, this.#control, options);
    this.#destinations = new Destinations(cluster.metadata, codecs, options);
  }

  async transact(records: readonly OutputRecord[], progress?: Progress): Promise<void> {
    const { transactionalId } = this.#options;
    if (this.#spent) throw this.#spent;
    if (this.#control.signal.aborted) throw closedError();
    if (this.#isBusy) throw new Error(`${transactionalId} was given a transaction while it had one open.`);
    const offsets = progress?.offsets.length ? progress : undefined;
    if (records.length === 0 && !offsets) return;
    this.#isBusy = true;
    try {
      if (this.#mustAbort) await this.#abort();
      await this.#run(records, offsets).catch((thrown) => this.#withdraw(asKafkaError(thrown)));
    } catch (thrown) {
      const error = asKafkaError(thrown);
      if (spends(error)) {
        const problem = `The producer for the transactional id "${transactionalId}" is spent.`;
        this.#spent = new KafkaError('restore', 'producer-spent', problem, { cause: error });
      }
      throw error;
    } finally {
      this.#isBusy = false;
    }
  }

  async close(): Promise<void> {
    this.#control.close();
    this.#data.close();
  }

  async #run(records: readonly OutputRecord[], progress: Progress | undefined): Promise<void> {
    const loads = await this.#route(records);
    // The last transaction's throttle must not be served inside this one, whose time-out would run meanwhile.
    if (loads.length > 0) await this.#data.unthrottled;
    if (this.#mustBumpEpoch) this.#advance(await this.#requests.bump(this.#epoch));
    const unanswered = this.#unanswered;
    this.#mustAbort = true;
    await this.#write(loads, progress);
    this.#advance(await this.#requests.commit(this.#epoch));
    this.#mustAbort = false;
    // Under V1 a request that got no answer could still arrive, and would count for the next transaction (KAFKA-17754).
    // So would a repeated marker: it would commit that one's records, whatever became of it.
    const { isV2, repeatsMarkers } = this.#requests;
    this.#mustBumpEpoch = !isV2 && (repeatsMarkers || this.#unanswered > unanswered);
  }

  /**
   * Two round trips. The transaction's coordinator is told of all partitions, the group's too, and then the records and
   * the offsets go out together.
   *
   * Under V2 a leader could add its partitions by itself. But if it finds the coordinator busy with this id, ending the
   * last transaction or serving another leader, it sleeps 20 ms before it asks again. Our own requests are refused at
   * once and repeated a millisecond later. So only a lone leader is left to add anything, after the offsets: that also
   * takes two round trips, and saves two requests.
   */
  async #write(loads: readonly Load[], progress: Progress | undefined): Promise<void> {
    const [requests, epoch] = [this.#requests, this.#epoch];
    const leaders = new Set(loads.map((load) => this.#cluster.metadata.leader(load)?.node.nodeId));
    if (requests.isV2 && progress && leaders.size <= 1) {
      await requests.sendOffsets(epoch, progress);
      return this.#produce(loads);
    }
    await allOrGravest([
      loads.length > 0 ? this.#addPartitions(loads) : undefined,
      progress && requests.addGroup(epoch, progress.groupId),
    ]);
    await allOrGravest([this.#produce(loads), progress && requests.sendOffsets(epoch, progress)]);
  }

  #addPartitions(loads: readonly Load[]): Promise<void> {
    return this.#requests.addPartitions(this.#epoch, loads, (error, { topic, partition }) =>
      blame(error, loads.find((load) => load.topic === topic && load.partition === partition)?.records ?? []),
    );
  }

  /** Ends only when no request is under way. It goes on past a refused record, so as to name them all at once. */
  async #produce(loads: readonly Load[]): Promise<void> {
    if (loads.length === 0) return;
    this.#sender ??= this.#newSender();
    const [sender, done] = [this.#sender, deferred()];
    const errors: KafkaError[] = [];
    let left = loads.reduce((sum, { records }) => sum + records.length, 0);
    this.#settled = (records, error) => {
      if (error) errors.push(error.remedy === 'unknown-outcome' ? undoubted(error) : blame(error, records));
      if (error && errors.at(-1)?.refused.length === 0) sender.abandon(errors.at(-1) as KafkaError);
      left -= records.length;
      if (left === 0) done.resolve();
    };
    for (const { destination, partition, records } of loads) sender.add(destination, partition, records);
    sender.pump();
    await done.promise;
    if (errors.length > 0) throw gravest(errors);
  }

  async #route(records: readonly OutputRecord[]): Promise<Load[]> {
    const loads: Load[] = [];
    const topics = Array.from(
      groupBy(records, ({ topic }) => topic),
      async ([topic, ofTopic]) => {
        const destination = this.#destinations.get(topic);
        const count =
          this.#destinations.partitionCount(destination) ||
          (await this.#destinations.discover(destination, this.#data).catch((error: KafkaError) => {
            throw blame(error, ofTopic);
          }));
        for (const [partition, routed] of route(destination, ofTopic, count)) {
          loads.push({ topic, partition, destination, records: routed });
        }
      },
    );
    await allOrGravest(topics);
    return loads;
  }

  /** Aborts what a failure left open, and throws the error to report. An abort that fails is made up for next time. */
  async #withdraw(error: KafkaError): Promise<never> {
    if (spends(error) || !this.#mustAbort) throw error;
    const failure = await this.#abort().catch(asKafkaError);
    throw failure && spends(failure) ? failure : error;
  }

  async #abort(): Promise<void> {
    this.#advance(await this.#requests.abort(this.#epoch));
    this.#sender = undefined;
    this.#mustAbort = false;
    // Under V1 the sequence numbers would carry on, and a batch written again could pass for one that was aborted.
    this.#mustBumpEpoch = !this.#requests.isV2;
  }

  #advance(epoch: ProducerEpoch): void {
    if (epoch === this.#epoch) return;
    this.#epoch = epoch;
    this.#sender = undefined;
    this.#mustBumpEpoch = false;
  }

  get #unanswered(): number {
    return this.#control.unanswered + this.#data.unanswered;
  }

  #newSender(): Sender<OutputRecord> {
    return new Sender({
      metadata: this.#cluster.metadata,
      channel: this.#data,
      api: this.#requests.isV2 ? produceAndAdd : produce,
      epoch: this.#epoch,
      transactionalId: this.#options.transactionalId,
      patience: this.#options.transactionTimeout,
      settled: (records, error) => this.#settled(records, error),
    });
  }
}

function spends({ remedy }: KafkaError): boolean {
  return remedy === 'restore' || remedy === 'unknown-outcome';
}

/** Whether a batch was stored does not matter in a transaction that will be aborted: only why it failed does. */
function undoubted(doubt: KafkaError): KafkaError {
  const cause = asKafkaError(doubt.cause);
  return cause.remedy === 'withhold' ? new KafkaError('retry', 'broker-unavailable', cause.message, { cause }) : cause;
}

/** Waits for all, even after one has failed, so that no request of theirs is under way when the abort is sent. */
async function allOrGravest(steps: readonly (Promise<void> | undefined)[]): Promise<void> {
  const results = await Promise.allSettled(steps);
  const errors = results.flatMap((result) => (result.status === 'rejected' ? asKafkaError(result.reason) : []));
  if (errors.length > 0) throw gravest(errors);
}
