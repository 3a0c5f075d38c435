import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { errorName } from '../../src/kafka/error-codes.ts';
import { OLD_KAFKA, startCluster } from '../support/clusters.ts';
import {
  connect,
  connectThroughProxy,
  newTopic,
  transactionState,
  untilExpired,
  writeCommitMarker,
} from '../support/kafka/kafka.fixture.ts';
import { sharedBootstrap } from '../support/rigs.ts';
import { describeLostRequests } from './lost-requests.ts';
import { stageOn } from './real-stage.ts';
import { first, readAll, record, transactional } from './stage.ts';
import { describeBroker } from './suite.ts';

function describeKafka(bootstrap: () => string) {
  const stage = stageOn(bootstrap);
  describeBroker(stage);
  describeLostRequests(stage, bootstrap);
}

describe.concurrent('the current Kafka', () => describeKafka(sharedBootstrap));

describe.concurrent(`Kafka ${OLD_KAFKA}`, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ version: OLD_KAFKA });
  });
  afterAll(() => cluster?.stop());
  describeKafka(() => cluster.bootstrap);

  // Its coordinator does this by chance when a broker stops or returns (KAFKA-15468).
  it('does not let a marker that is written again commit the next transaction', async () => {
    const { bootstrap } = cluster;
    const topic = await newTopic(bootstrap, { config: { 'max.message.bytes': 1000 } });
    const { proxy, broker } = await connectThroughProxy(bootstrap);
    const producer = await transactional(broker, 'repeated');
    const holder = await transactionState(bootstrap, 'repeated');
    await producer.transact([record(topic, 'one')]);

    // Its first batch is stored, and its second will be refused.
    const second = proxy.hold('Produce', { when: ({ frame }) => frame.includes('xxx') && !frame.includes('half') });
    const two = producer.transact([record(topic, 'half'), record(topic, 'x'.repeat(2000))]).catch((error) => error);
    await second.caught;
    const errorCode = await writeCommitMarker(bootstrap, holder, topic);
    second.release();
    expect(await two).toMatchObject({ remedy: 'withhold' });
    const { values } = await readAll(
      stageOn(() => bootstrap),
      broker,
      first(topic),
    );
    expect([values, errorName(errorCode)]).toEqual([['one'], 'INVALID_PRODUCER_EPOCH']);
  });

  // On a broker of its own, because the other tests leave producers idle too.
  it('spends a producer whose id has expired', async (t) => {
    const config = {
      'transactional.id.expiration.ms': 3_000,
      'transaction.remove.expired.transaction.cleanup.interval.ms': 200,
    };
    const { bootstrap, stop } = await startCluster({ version: OLD_KAFKA, config });
    t.onTestFinished(stop);
    const [broker, records] = [await connect(bootstrap), [record(await newTopic(bootstrap), 'v')]];
    const [idler, worker] = [await transactional(broker, 'idler'), await transactional(broker, 'worker')];
    // Its next transaction begins by raising the epoch, which Kafka allows for an id that it does not know.
    await worker.transact(records);
    await untilExpired(bootstrap, 'idler');
    await untilExpired(bootstrap, 'worker');
    for (const producer of [idler, worker]) {
      await expect(producer.transact(records)).rejects.toMatchObject({ remedy: 'restore', code: 'producer-expired' });
    }
    await (await transactional(broker, 'idler')).transact(records);
  });
});
