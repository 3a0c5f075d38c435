import { promisify } from 'node:util';
import { initProducerIdV4 } from '@platformatic/kafka';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { first, follow, record, transactional } from '../../../test/conformance/stage.ts';
import { OLD_KAFKA, startCluster } from '../../../test/support/clusters.ts';
import { connectThroughProxy, newTopic, transactionState } from '../../../test/support/kafka/kafka.fixture.ts';
import { sharedBootstrap, uniqueName, waitUntil } from '../../../test/support/rigs.ts';
import { withConnection } from '../../../test/support/topics.ts';

const LAST_EPOCH = 32_766;

/** Uses up an id's epochs much faster than transactions would. */
function age(bootstrap, id, epochs) {
  return withConnection(bootstrap, async (connection) => {
    const initialise = () => promisify(initProducerIdV4.api)(connection, id, 30_000, -1n, -1);
    for (let left = epochs; left > 0; left -= 100) {
      await Promise.all(Array.from({ length: Math.min(left, 100) }, initialise));
    }
  });
}

it('goes on under a new producer id when the epochs run out, even if the reply that names it is lost', async () => {
  const [topic, id] = [await newTopic(sharedBootstrap()), uniqueName()];
  const { proxy, broker } = await connectThroughProxy(sharedBootstrap());
  await transactional(broker, id);
  await age(sharedBootstrap(), id, LAST_EPOCH - 3);
  const producer = await transactional(broker, id);
  const before = await transactionState(sharedBootstrap(), id);
  expect(before.producerEpoch).toBe(LAST_EPOCH - 2);

  const values = [...'abcdef'];
  for (const [offset, value] of values.entries()) {
    if (before.producerEpoch + offset === LAST_EPOCH) proxy.dropResponse('EndTxn');
    const offsets = [{ ...first(topic), offset, metadata: '' }];
    await producer.transact([record(topic, value)], { groupId: id, generation: 'memberless', offsets });
  }
  const seen = follow(broker, first(topic));
  await waitUntil('the last marker', () => seen.position >= 2 * values.length);
  expect(seen.values).toEqual(values);
  expect(await broker.committedOffsets(id, [first(topic)])).toMatchObject([{ offset: 5 }]);
  const after = await transactionState(sharedBootstrap(), id);
  expect([before.errorCode, after.errorCode]).toEqual([0, 0]);
  expect(after.producerId).not.toBe(before.producerId);
});

describe(`on Kafka ${OLD_KAFKA}, where the client raises the epoch`, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ version: OLD_KAFKA });
  });
  afterAll(() => cluster?.stop());

  it.each([
    ['the last epoch', LAST_EPOCH - 1, ['restore']],
    ['the new producer id', LAST_EPOCH, []],
  ])('goes on if the reply that names %s is lost', async (_, losingAt, expected) => {
    const { bootstrap } = cluster;
    const [topic, id] = [await newTopic(bootstrap), uniqueName()];
    const { proxy, broker } = await connectThroughProxy(bootstrap);
    await transactional(broker, id);
    await age(bootstrap, id, losingAt - 1);
    let producer = await transactional(broker, id);
    const before = await transactionState(bootstrap, id);
    expect(before.producerEpoch).toBe(losingAt);

    await producer.transact([record(topic, 'a')]);
    const hasEnded = async () => (await transactionState(bootstrap, id)).transactionState === 'CompleteCommit';
    await waitUntil('the commit to end', hasEnded);
    const lost = proxy.dropResponse('InitProducerId');
    const remedies = [];
    await producer.transact([record(topic, 'b')]).catch(async ({ remedy }) => {
      remedies.push(remedy);
      producer = await transactional(broker, id);
      await producer.transact([record(topic, 'b')]);
    });
    await producer.transact([record(topic, 'c')]);
    const seen = follow(broker, first(topic));
    await waitUntil('the last marker', () => seen.position >= 6);
    expect([seen.values, remedies, lost.hits]).toEqual([[...'abc'], expected, 1]);
    expect((await transactionState(bootstrap, id)).producerId).not.toBe(before.producerId);
  });
});
