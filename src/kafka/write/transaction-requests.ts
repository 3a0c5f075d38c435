import {
  addOffsetsToTxnV3,
  addPartitionsToTxnV3,
  endTxnV3,
  initProducerIdV4,
  txnOffsetCommitV3,
} from '@platformatic/kafka';
import type { Progress, TransactionalProducerOptions } from '../../broker/broker.ts';
import type { TopicPartition } from '../../broker/records.ts';
import { repeatsMarkers } from '../../broker/repeated-markers.ts';
import type { ProducerEpoch } from '../batch/encoder.ts';
import { byTopic } from '../by-topic.ts';
import type { Channel } from '../channel.ts';
import type { Cluster } from '../cluster.ts';
import { asKafkaError, check, gravest, KafkaError, kafkaError, unknownOutcome } from '../error-codes.ts';
import type { Node } from '../metadata.ts';
import { checkPartitions, commitsByTopic } from '../offsets.ts';
import { commitOffsetsAndAdd, endAndAdvance, produceAndAdd } from './requests.ts';

const NO_EPOCH: ProducerEpoch = { producerId: -1n, producerEpoch: -1 };
/** When this epoch is raised, the producer gets a new id. */
const LAST_EPOCH = 32_766;
const NO_MEMBER = { memberId: '', generationId: -1 };

/** What one transactional id asks of the coordinators. Each call repeats its request while the error may pass. */
export class TransactionRequests {
  /** Transactions V2 (KIP-890): brokers add partitions themselves, and every transaction has its own epoch. */
  readonly isV2: boolean;
  /** A commit's marker may be written again, during the next transaction. */
  readonly repeatsMarkers: boolean;
  readonly #cluster: Cluster;
  readonly #channel: Channel;
  readonly #id: string;
  readonly #timeout: number;

  constructor(cluster: Cluster, channel: Channel, options: TransactionalProducerOptions) {
    // A proxy passes the cluster's features on, but only the request versions that it knows itself.
    this.isV2 =
      cluster.featureLevel('transaction.version') >= 2 &&
      [produceAndAdd, commitOffsetsAndAdd, endAndAdvance].every((request) => cluster.supports(request));
    this.repeatsMarkers = repeatsMarkers(cluster.featureLevel('metadata.version'));
    this.#cluster = cluster;
    this.#channel = channel;
    this.#id = options.transactionalId;
    this.#timeout = options.transactionTimeout;
  }

  /** Takes the id from whoever holds it. */
  initialise(): Promise<ProducerEpoch> {
    return this.#initProducerId(NO_EPOCH);
  }

  /** Gives the next epoch. With an old one it is refused, though it may abort the present holder's open transaction. */
  async bump(epoch: ProducerEpoch): Promise<ProducerEpoch> {
    const next = await this.#initProducerId(epoch).catch((cause: KafkaError) => {
      if (cause.kafkaName !== 'UNKNOWN_SERVER_ERROR') throw cause;
      // Kafka answers so for ever when the request for the last epoch is repeated.
      throw new KafkaError('restore', 'producer-spent', `The epoch of "${this.#id}" cannot be raised.`, { cause });
    });
    if (next.producerId === epoch.producerId || epoch.producerEpoch >= LAST_EPOCH) return next;
    // The coordinator takes any epoch for an id that has expired, though another producer may have held it meanwhile.
    throw kafkaError('INVALID_PRODUCER_ID_MAPPING', { transactionalId: this.#id });
  }

  #initProducerId({ producerId, producerEpoch }: ProducerEpoch): Promise<ProducerEpoch> {
    return this.#ask(async (node) => {
      const { api } = initProducerIdV4;
      return this.#checked(await this.#channel.send(node, api, this.#id, this.#timeout, producerId, producerEpoch));
    });
  }

  /** `explain` may add to the error of a partition. */
  addPartitions(
    { producerId, producerEpoch }: ProducerEpoch,
    partitions: readonly TopicPartition[],
    explain: (error: KafkaError, partition: TopicPartition) => KafkaError,
  ): Promise<void> {
    const transactionalId = this.#id;
    const topics = byTopic(partitions, ({ partition }) => partition);
    const request = [{ transactionalId, producerId, producerEpoch, verifyOnly: false, topics }];
    return this.#ask(async (node) => {
      const { resultsByTransaction } = await this.#channel.send(node, addPartitionsToTxnV3.api, request);
      const errors: KafkaError[] = [];
      for (const { name: topic, resultsByPartition } of resultsByTransaction[0]?.topicResults ?? []) {
        for (const { partitionIndex: partition, partitionErrorCode: code } of resultsByPartition) {
          if (code) errors.push(explain(kafkaError(code, { topic, partition, transactionalId }), { topic, partition }));
        }
      }
      if (errors.length > 0) throw gravest(errors);
    }, this.#timeout);
  }

  /** Adds the partition that holds the group's offsets. */
  addGroup({ producerId, producerEpoch }: ProducerEpoch, groupId: string): Promise<void> {
    const [channel, id] = [this.#channel, this.#id];
    return this.#ask(async (node) => {
      const { errorCode } = await channel.send(node, addOffsetsToTxnV3.api, id, producerId, producerEpoch, groupId);
      check(errorCode, { groupId, transactionalId: id });
    }, this.#timeout);
  }

  /**
   * Any partition's error fails it: the broker would go on to commit the records without that offset. Under V1,
   * `addGroup` must have succeeded.
   */
  async sendOffsets({ producerId, producerEpoch }: ProducerEpoch, progress: Progress): Promise<void> {
    const { groupId, generation, offsets } = progress;
    const [channel, id] = [this.#channel, this.#id];
    const api = this.isV2 ? commitOffsetsAndAdd : txnOffsetCommitV3.api;
    const { generationId, memberId } = generation === 'memberless' ? NO_MEMBER : generation;
    const request = [id, groupId, producerId, producerEpoch, generationId, memberId, null] as const;
    const topics = commitsByTopic(offsets);
    const send = async (node: Node): Promise<void> =>
      checkPartitions((await channel.send(node, api, ...request, topics)).topics, { groupId, transactionalId: id });
    await channel.retry(() => this.#cluster.askCoordinator({ groupId }, send), this.#timeout);
  }

  /** Gives the epoch of the next transaction. */
  async commit(epoch: ProducerEpoch): Promise<ProducerEpoch> {
    const { unanswered } = this.#channel;
    let mayHaveCommitted = false;
    try {
      return await this.#ask((node) =>
        this.#end(node, epoch, true).catch((error: KafkaError) => {
          // A coordinator that is deposed or times out may have logged the commit before it said so.
          mayHaveCommitted ||= error.kafkaName !== undefined && error.remedy === 'retry' && error.again !== 'soon';
          throw error;
        }),
      );
    } catch (thrown) {
      // Even "fenced" proves nothing then: an earlier attempt may have committed before the fencing.
      const isUnknown = mayHaveCommitted || this.#channel.unanswered > unanswered;
      throw isUnknown ? unknownOutcome('The transaction', asKafkaError(thrown)) : thrown;
    }
  }

  /** Gives the epoch of the next transaction. */
  async abort(epoch: ProducerEpoch): Promise<ProducerEpoch> {
    try {
      return await this.#ask((node) => this.#end(node, epoch, false));
    } catch (thrown) {
      // V1 will not abort a transaction that it never saw begin.
      if (!this.isV2 && asKafkaError(thrown).kafkaName === 'INVALID_TXN_STATE') return epoch;
      throw thrown;
    }
  }

  async #end(node: Node, epoch: ProducerEpoch, commit: boolean): Promise<ProducerEpoch> {
    const request = [this.#id, epoch.producerId, epoch.producerEpoch, commit] as const;
    if (this.isV2) return this.#checked(await this.#channel.send(node, endAndAdvance, ...request));
    this.#checked(await this.#channel.send(node, endTxnV3.api, ...request));
    return epoch;
  }

  #ask<T>(ask: (coordinator: Node) => Promise<T>, patience?: number): Promise<T> {
    return this.#channel.retry(() => this.#cluster.askCoordinator({ transactionalId: this.#id }, ask), patience);
  }

  #checked<Answer extends { errorCode: number }>(answer: Answer): Answer {
    check(answer.errorCode, { transactionalId: this.#id });
    return answer;
  }
}
