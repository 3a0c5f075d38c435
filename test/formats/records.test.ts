import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readAllowances } from '../../src/operations/controls.ts';
import { DeadLetters } from '../../src/operations/dead-letters/dead-letters.ts';
import { memoryDeployment } from '../../src/operations/system.fixture.ts';
import { sample, sampleText } from './samples.ts';

const { command, result, retry, deadLetter, resolved, controls } = sample('v1/records.json');
const NAME = 'geocoding.address.process';
const body = JSON.parse(command.value);

async function clusterWith(...records) {
  const { system, deployment, write } = await memoryDeployment(parse(sampleText('v1/millrace.yaml')));
  const put = ({ topic, value, headers, key, timestamp }) => write(topic, value, headers, { key, timestamp });
  for (const record of records) await put(record);
  const serve = async (handler) => {
    await system.service('geocoder').handle(NAME, handler).start();
    await system.settled();
  };
  return { system, deployment, put, serve };
}

test("a command's headers reach the handler, and its result has the sample's", async () => {
  const { system, serve } = await clusterWith(command);
  const seen = [];
  await serve((request, { messageId, correlationId, causationId, client, version, attempt }) => {
    seen.push([messageId, correlationId, causationId, client, version, attempt]);
    return request;
  });
  expect(seen).toEqual([['order-1', 'visit-7', 'click-3', 'crm', '1.0', 1]]);
  const { topic, key, headers } = result;
  expect(system.messages(`${NAME}ed`)).toMatchObject([{ topic, key, headers, body }]);
});

test('a result reaches its subscriber', async () => {
  const { system } = await clusterWith(result);
  const seen = [];
  const note = (event, { messageId, correlationId, causationId }) =>
    seen.push([event, messageId, correlationId, causationId]);
  await system.client('crm').on(`${NAME}ed`, note).start();
  await system.settled();
  expect(seen).toEqual([[body, result.headers['message-id'], 'visit-7', 'order-1']]);
});

test("a retry runs at its time, goes on counting attempts, and ends as the sample's dead letter", async () => {
  const { system, serve } = await clusterWith(retry);
  const attempts = [];
  await serve((_, { attempt }) => {
    attempts.push(attempt);
    throw Object.assign(new Error('No answer'), { stack: deadLetter.headers['millrace-error-detail'] });
  });
  await system.clock.advance(1999);
  expect(attempts).toEqual([]);
  await system.clock.advance(1);
  expect(attempts).toEqual([3]);
  await system.clock.advance('1m');
  expect(attempts).toEqual([3, 4, 5]);
  expect(system.deadLetters()).toMatchObject([{ key: deadLetter.key, headers: deadLetter.headers, body }]);
});

test('a dead letter is read, and the record that resolved it still names it', async () => {
  const { deployment, put } = await clusterWith(deadLetter);
  const index = new DeadLetters(deployment);
  await index.refresh();
  expect(index.list().map(({ id }) => id)).toEqual([resolved.key]);

  await put(resolved);
  await index.refresh();
  expect(index.list()).toEqual([]);
  const { id, topic, group, ...resolution } = JSON.parse(resolved.value);
  expect(await index.show(id)).toMatchObject({
    ...{ group, resolution, name: NAME, client: 'crm', messageId: 'order-1', correlationId: 'visit-7', attempts: 5 },
    ...{ code: 'handler-error', message: 'No answer', detail: deadLetter.headers['millrace-error-detail'] },
    origin: { topic, partition: 0, offset: 41 },
  });
});

test('each control record has its effect', async () => {
  const { deployment, put } = await clusterWith();
  const states = [];
  for (const record of controls) {
    await put(record);
    const [{ pausedBy, rps, daily }] = await readAllowances(deployment);
    states.push([pausedBy, rps.value, daily.value, daily.by]);
  }
  expect(states).toEqual([
    ['on-call', 10, 1000, null],
    ['on-call', 10, 600, 'sales'],
    ['on-call', 5, 600, 'sales'],
    ['on-call', 10, 600, 'sales'],
    [null, 10, 600, 'sales'],
  ]);
});
