// Produce with batches that are already encoded, and the request versions of transactions V2 (KIP-890), which the
// library lacks.
import { type API, createAPI, endTxnV3, produceV9, type Reader, txnOffsetCommitV3, Writer } from '@platformatic/kafka';

export interface ProduceTopic {
  readonly name: string;
  readonly partitions: { readonly partition: number; readonly bytes: Buffer }[];
}

const ALL_REPLICAS = -1;

function produceRequest(transactionalId: string | null, timeout: number, topics: ProduceTopic[]): Writer {
  return Writer.create()
    .appendString(transactionalId)
    .appendInt16(ALL_REPLICAS)
    .appendInt32(timeout)
    .appendArray(topics, (writer, { name, partitions }) => {
      writer.appendString(name);
      writer.appendArray(partitions, (_, { partition, bytes }) => writer.appendInt32(partition).appendBytes(bytes));
    })
    .appendTaggedFields();
}

export type ProduceApi = API<Parameters<typeof produceRequest>, produceV9.ProduceResponse>;

export const produce: ProduceApi = createAPI(0, 9, produceRequest, produceV9.parseResponse);

/** From this version on, the broker adds the partitions to the transaction itself. */
export const produceAndAdd: ProduceApi = createAPI(0, 12, produceRequest, produceV9.parseResponse);

/** From this version on, the broker adds the group to the transaction itself. */
export const commitOffsetsAndAdd: typeof txnOffsetCommitV3.api = createAPI(
  28,
  5,
  txnOffsetCommitV3.createRequest,
  txnOffsetCommitV3.parseResponse,
);

function endTxnResponse(_correlationId: number, _key: number, _version: number, reader: Reader) {
  return {
    throttleTimeMs: reader.readInt32(),
    errorCode: reader.readInt16(),
    producerId: reader.readInt64(),
    producerEpoch: reader.readInt16(),
  };
}

/** From this version on, every transaction ends its epoch, and the answer names the next. */
export const endAndAdvance: API<
  Parameters<typeof endTxnV3.createRequest>,
  ReturnType<typeof endTxnResponse>
> = createAPI(26, 5, endTxnV3.createRequest, endTxnResponse);
