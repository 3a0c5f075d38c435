import { promisify } from 'node:util';
import { createAPI, offsetCommitV8, Writer } from '@platformatic/kafka';
import { expect, onTestFinished, test } from 'vitest';
import { createTopics, sharedBootstrap, uniqueName } from '../../test/support/rigs.ts';
import { withConnection } from '../../test/support/topics.ts';
import { connectAdmin } from '../kafka/admin/connect-admin.ts';
import { readersOf, readGroups } from './readers.ts';

const ask = (api, ...args) => withConnection(sharedBootstrap(), (connection) => promisify(api)(connection, ...args));
const strings = (writer, all) => writer.appendArray(all, (_, one) => writer.appendString(one), true, false);
const joining = (groupId) => Writer.create().appendString(groupId).appendString('member').appendInt32(0);
const errorCode = (_id, _key, _version, reader) => reader.skip(4).readInt16();
const [NULL, EMPTY, ABSENT] = [0, 1, -1];
const bytes = (writer, ...all) => all.reduce((_, byte) => writer.appendInt8(byte), writer);

const shareHeartbeat = (groupId, topic) => strings(joining(groupId).appendString(null), [topic]).appendTaggedFields();

function consumerHeartbeat(groupId, topic) {
  const writer = bytes(joining(groupId), NULL, NULL).appendInt32(30_000);
  return bytes(strings(writer, [topic]), NULL, NULL, EMPTY).appendTaggedFields();
}

/** A topology of one source topic, and no tasks yet. */
function streamsHeartbeat(groupId, topic) {
  const writer = bytes(joining(groupId).appendInt32(0), NULL, NULL).appendInt32(30_000).appendInt8(1).appendInt32(0);
  writer.appendArray([topic], () => bytes(strings(writer.appendString('0'), [topic]), ...Array(5).fill(EMPTY)));
  bytes(writer.appendTaggedFields(), EMPTY, EMPTY, EMPTY).appendString('process');
  return bytes(writer, ABSENT, EMPTY, NULL, NULL).appendBoolean(false).appendTaggedFields();
}

test('groups of the consumer, share and streams protocols count as readers', async () => {
  const [topic, consumer, share, streams] = ['t', 'consumer', 'share', 'streams'].map((name) => uniqueName(name));
  await createTopics(sharedBootstrap(), [topic]);
  const admin = await connectAdmin({ bootstrap: sharedBootstrap() });
  onTestFinished(() => admin.close());
  // This waits for the coordinator.
  await admin.groupOffsets([streams]);
  const partitions = [{ partitionIndex: 0, committedOffset: 0n, committedLeaderEpoch: -1, committedMetadata: '' }];
  await ask(offsetCommitV8.api, streams, -1, '', null, [{ name: topic, partitions }]);
  expect(await ask(createAPI(88, 0, streamsHeartbeat, errorCode), streams, topic)).toBe(0);
  expect(await ask(createAPI(68, 1, consumerHeartbeat, errorCode), consumer, topic)).toBe(0);
  expect(await ask(createAPI(76, 1, shareHeartbeat, errorCode), share, topic)).toBe(0);

  const extents = await admin.extents([{ topic, partition: 0 }]);
  expect(await readersOf({ name: topic, extents }, await readGroups(admin), undefined)).toEqual([
    { group: consumer, state: 'live' },
    { group: share, state: 'live' },
    { group: streams, state: 'live' },
  ]);
});
