import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { batchOf, codecs } from '../../test/support/kafka/batch.fixture.ts';
import { LOOK_UP, PAID, PLACED, shopDocument } from '../../test/support/operations/system.fixture.ts';
import { sharedBootstrap, uniqueName, waitUntil } from '../../test/support/rigs.ts';
import { recreateTopic, withConnection } from '../../test/support/topics.ts';
import { applyCatalog } from '../apply-catalog.ts';
import { defineCatalog } from '../catalog/load.ts';
import { Topology } from '../catalog/topology.ts';
import { connectDeployment } from '../cli/operations/connect-deployment.ts';
import { connect } from '../connect.ts';
import { silentLogger } from '../core/logger.ts';
import { produce } from '../kafka/write/requests.ts';
import { readLag } from './lag/lag.ts';
import { setOffsets } from './offsets/set.ts';
import { tail } from './tail.ts';
import { trace } from './trace/trace.ts';

async function shop() {
  const bootstrap = sharedBootstrap();
  const catalog = defineCatalog(shopDocument({ code: uniqueName() }));
  const errors = [];
  const logger = { ...silentLogger, error: (fields, message) => errors.push({ ...fields, message }) };
  const target = { env: 'dev', bootstrap, logger, handleSignals: false };
  await applyCatalog(catalog, target);
  const topology = new Topology(catalog, 'dev');
  const [system, deployment] = [
    await connect(catalog, target),
    await connectDeployment({ topology, connection: { bootstrap } }),
  ];
  onTestFinished(() => Promise.all([system.close(), deployment.close()]).then(() => {}));
  /** One gzip batch, as another client would write it. */
  const write = async (partition, records) => {
    const bytes = await batchOf(records, { codec: codecs.gzip, producerId: -1n, producerEpoch: -1, sequence: -1 });
    const topics = [{ name: topology.topicOf(PLACED, { scope: 'public' }), partitions: [{ partition, bytes }] }];
    return withConnection(bootstrap, (connection) => promisify(produce)(connection, null, 30_000, topics));
  };
  const handled = [];
  const start = async () => {
    const own = await connect(catalog, target);
    onTestFinished(() => own.close());
    const billing = own.service('billing');
    billing.on(PLACED, ({ id }) => void handled.push(id)).on(PAID, () => {});
    await billing.start();
    return billing;
  };
  return { system, deployment, write, start, handled, errors };
}

const order = (id, padding = 0, headers = []) => ({
  key: null,
  value: JSON.stringify({ id }) + ' '.repeat(padding),
  headers: [['message-id', id], ...headers],
});

test('a batch of 70 MB that compresses to less than 1 MiB is handled, each record once', async () => {
  const { write, start, handled, errors } = await shop();
  const ids = Array.from({ length: 100 }, (_, n) => `order-${n}`);
  await write(
    0,
    ids.map((id) => order(id, 700_000)),
  );
  await start();
  await waitUntil('every record', () => handled.length >= 100);
  expect([handled.sort(), errors]).toEqual([ids.sort(), []]);
});

test('a batch over a limit stops only its partition until its offset is set, and lag, trace and tail name it and go on', async () => {
  const { deployment, write, start, handled, errors } = await shop();
  await write(0, [order('before')]);
  await write(0, [order('huge', 0, Array(100_001).fill(['', null])), order('beside')]);
  await write(0, [order('after')]);
  const billing = await start();
  await waitUntil('the report', () => errors.length > 0);
  await write(1, [order('elsewhere')]);
  await waitUntil('the other partition', () => handled.length === 2);
  const named = expect.stringMatching(/offsets 1 to 2 of .*-0 .* --to 0:3/);
  expect([handled, errors]).toMatchObject([['before', 'elsewhere'], [{ code: 'batch-too-large', message: named }]]);

  const reasons = (await readLag(deployment)).flatMap((lag) => (lag.consumer === 'billing' ? lag.reasons : []));
  expect(reasons).toContainEqual({ kind: 'unreadable', text: named, until: null });
  expect(await trace(deployment, 'after')).toMatchObject({ messages: [{ messageId: 'after' }] });
  expect(await trace(deployment, 'beside')).toMatchObject({ messages: [], unreadable: [named] });
  const [tailed, gaps] = [[], []];
  const options = { name: PLACED, from: 'earliest', follow: false, onGap: ({ message }) => gaps.push(message) };
  for await (const { messageId } of tail(deployment, options)) tailed.push(messageId);
  expect([tailed.sort(), gaps]).toEqual([['after', 'before', 'elsewhere'], [named]]);

  await billing.stop();
  await setOffsets(deployment, { owner: 'billing', name: PLACED, to: { partition: 0, offset: 3 } }, async () => true);
  await start();
  await waitUntil('the record after it', () => handled.length > 2);
  expect(handled).toEqual(['before', 'elsewhere', 'after']);
});

test('a caller and tail go on from the start of an outcome topic that is deleted and made again', async () => {
  const { system, deployment } = await shop();
  const name = 'geocoding.address.processed';
  await system
    .service('geocoder')
    .handle(LOOK_UP, (request) => request)
    .start();
  const ask = (text) => system.client('crm').request(LOOK_UP, { text });
  await ask('old');
  const [tailed, gaps, answers] = [[], [], []];
  const options = { name, client: 'crm', from: 'earliest', follow: true, onGap: ({ code }) => gaps.push(code) };
  for await (const { payload } of tail(deployment, options)) {
    if (tailed.push(payload.text) === 3) break;
    if (payload.text !== 'old') continue;
    const topic = deployment.topology.topic(deployment.topology.topicOf(name, { scope: 'public', client: 'crm' }));
    await recreateTopic(sharedBootstrap(), { name: topic.name, partitions: topic.partitions });
    answers.push(...(await Promise.all([ask('a'), ask('b')])));
  }
  expect([answers, tailed.sort(), gaps[0]]).toEqual([
    [{ text: 'a' }, { text: 'b' }],
    ['a', 'b', 'old'],
    'topic-recreated',
  ]);
});
