import { promisify } from 'node:util';
import { deleteRecordsV2 } from '@platformatic/kafka';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { silentLogger } from '../../src/core/logger.ts';
import { connectKafka } from '../../src/kafka/kafka-broker.ts';
import { OLD_KAFKA, startCluster } from '../support/clusters.ts';
import { startProxy } from '../support/proxy.ts';
import { createTopics, sharedBootstrap, uniqueName, waitUntil } from '../support/rigs.ts';
import { withConnection } from '../support/topics.ts';
import type { Stage } from './stage.ts';
import { describeBroker } from './suite.ts';

async function connect(bootstrap: string) {
  const broker = await connectKafka({ bootstrap, clientId: 'conformance', logger: silentLogger });
  onTestFinished(() => broker.close());
  return broker;
}

function stageOn(bootstrap: () => string): Stage {
  return {
    async createTopic({ partitions, maxMessageBytes = 1_000_000, compacted } = {}) {
      const config = { 'max.message.bytes': maxMessageBytes, 'cleanup.policy': compacted ? 'compact' : 'delete' };
      const name = uniqueName();
      await createTopics(bootstrap(), [{ name, partitions, config }]);
      return name;
    },
    connect: () => connect(bootstrap()),
    async connectStalling() {
      const proxy = await startProxy(bootstrap());
      onTestFinished(() => proxy.close());
      return {
        broker: await connect(proxy.bootstrap),
        holdCommit: () => proxy.hold('EndTxn'),
        freeze: () => proxy.hold('any', { times: Number.POSITIVE_INFINITY }).release,
      };
    },
    async dropBefore({ topic, partition }, offset) {
      const topics = [{ name: topic, partitions: [{ partitionIndex: partition, offset: BigInt(offset) }] }];
      await withConnection(bootstrap(), (connection) => promisify(deleteRecordsV2.api)(connection, topics, 30_000));
    },
    until: waitUntil,
  };
}

describe('the current Kafka', () => describeBroker(stageOn(sharedBootstrap)));

describe(`Kafka ${OLD_KAFKA}`, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ version: OLD_KAFKA });
  });
  afterAll(() => cluster?.stop());
  describeBroker(stageOn(() => cluster.bootstrap));
});
