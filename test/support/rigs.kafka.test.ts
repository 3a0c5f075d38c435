import { promisify } from 'node:util';
import { createTopicsV7, metadataV12 } from '@platformatic/kafka';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startProxy } from './proxy.ts';
import { createTopics, sharedBootstrap, uniqueName, waitUntil } from './rigs.ts';
import { withConnection } from './topics.ts';
import { javaRead, javaWrite } from './witness.ts';

async function proxied() {
  const proxy = await startProxy(sharedBootstrap());
  onTestFinished(() => proxy.close());
  return proxy;
}

const create = (bootstrap, name) =>
  withConnection(bootstrap, (connection) => {
    const topic = { name, numPartitions: 1, replicationFactor: 1, assignments: [], configs: [] };
    return promisify(createTopicsV7.api)(connection, [topic], 30_000, false);
  });
const exists = (name) =>
  withConnection(sharedBootstrap(), async (connection) => {
    const { topics } = await promisify(metadataV12.api)(connection, null, false, false);
    return topics.some((topic) => topic.name === name);
  });

describe('the proxy', () => {
  it('delivers a held request after its sender has gone', async () => {
    const [proxy, name] = [await proxied(), uniqueName()];
    const held = proxy.hold('CreateTopics');
    const outcome = create(proxy.bootstrap, name);
    expect((await held.caught).clientId).toBe('test-rig');
    proxy.cut();
    await expect(outcome).rejects.toThrow();
    expect(await exists(name)).toBe(false);
    held.release();
    await waitUntil('the late request to take effect', () => exists(name));
  });

  it('loses a request, or only its response', async () => {
    const [proxy, lost, unanswered] = [await proxied(), uniqueName(), uniqueName()];
    proxy.drop('CreateTopics');
    await expect(create(proxy.bootstrap, lost)).rejects.toThrow();
    proxy.dropResponse('CreateTopics');
    await expect(create(proxy.bootstrap, unanswered)).rejects.toThrow();
    await waitUntil('the unanswered request to take effect', () => exists(unanswered));
    expect([await exists(lost), proxy.answered('CreateTopics')]).toEqual([false, 1]);
  });
});

describe('the Java witness', () => {
  it('writes through the proxy, and reads back the bytes of what was committed', async () => {
    const [proxy, topic] = [await proxied(), uniqueName()];
    await createTopics(sharedBootstrap(), [topic]);
    const bytes = Buffer.from([0, 255, 128]);
    const kept = {
      topic,
      key: bytes,
      value: null,
      timestamp: Date.now(),
      headers: [
        ['h', bytes],
        ['h', null],
      ],
    };
    const records = [{ topic, value: 'aborted' }, 'abort', kept];
    await javaWrite(proxy.bootstrap, records, { codec: 'zstd', transactionalId: uniqueName() });
    expect(proxy.answered('EndTxn')).toBeGreaterThanOrEqual(2);
    expect(await javaRead(sharedBootstrap(), topic)).toEqual([{ ...kept, partition: 0, offset: 2 }]);
  });
});
