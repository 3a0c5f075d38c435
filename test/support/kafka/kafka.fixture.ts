import { promisify } from 'node:util';
import { createAPI, describeTransactionsV0, Writer } from '@platformatic/kafka';
import type { ConnectionOptions } from '../../../src/broker/connection.ts';
import { silentLogger } from '../../../src/core/logger.ts';
import { connectKafka } from '../../../src/kafka/kafka-broker.ts';
import { startProxy } from '../proxy.ts';
import { createTopics, uniqueName, waitUntil } from '../rigs.ts';
import { onTestFinished } from '../test-end.ts';
import { type TopicSpec, withConnection } from '../topics.ts';

/** Closed when the test ends. */
export async function connect(bootstrap: string, security: Partial<ConnectionOptions> = {}) {
  const broker = await connectKafka({ bootstrap, ...security, clientId: 'test', logger: silentLogger });
  onTestFinished(() => broker.close());
  return broker;
}

export async function connectThroughProxy(bootstrap: string, security?: Partial<ConnectionOptions>) {
  const proxy = await startProxy(bootstrap);
  onTestFinished(() => proxy.close());
  return { proxy, broker: await connect(proxy.bootstrap, security) };
}

export async function newTopic(bootstrap: string, spec: Partial<TopicSpec> = {}): Promise<string> {
  const name = uniqueName();
  await createTopics(bootstrap, [{ name, ...spec }]);
  return name;
}

/** What a single broker's coordinator holds for a transactional id, or its `errorCode`. */
export function transactionState(bootstrap: string, id: string) {
  return withConnection(bootstrap, async (connection) => {
    const answer = await promisify(describeTransactionsV0.api)(connection, [id]).catch((error) => error.response);
    return answer.transactionStates[0];
  });
}

/** Writes a commit marker to partition 0, as a Kafka 3 coordinator in its first epoch does. Gives the error code. */
export function writeCommitMarker(bootstrap: string, { producerId, producerEpoch }, topic: string): Promise<number> {
  const request = () =>
    Writer.create()
      .appendInt32(1)
      .appendInt64(producerId)
      .appendInt16(producerEpoch)
      .appendBoolean(true)
      .appendInt32(1)
      .appendString(topic, false)
      .appendInt32(1)
      .appendInt32(0)
      .appendInt32(0);
  // The response ends in the only partition's error code.
  const response = (_id, _key, _version, { buffer }) => buffer.readInt16BE(buffer.length - 2);
  const writeTxnMarkers = createAPI(27, 0, request, response, false, false);
  return withConnection(bootstrap, (connection) => promisify(writeTxnMarkers)(connection));
}

const TRANSACTIONAL_ID_NOT_FOUND = 105;

/** Any other error only means that the coordinator is still loading, as after a restart. */
export async function untilExpired(bootstrap: string, id: string): Promise<void> {
  const isExpired = async () => (await transactionState(bootstrap, id)).errorCode === TRANSACTIONAL_ID_NOT_FOUND;
  await waitUntil(`${id} to expire`, isExpired, { interval: 100 });
}
