import { once } from 'node:events';
import { createServer } from 'node:net';
import { heartbeatV4 } from '@platformatic/kafka';
import { expect, it, onTestFinished } from 'vitest';
import { framesOf } from '../../test/support/kafka-frames.ts';
import { Channel } from './channel.ts';
import { parseBootstrap, securityOf } from './endpoint.ts';
import { kafkaError } from './error-codes.ts';

/** A broker that gives these answers to heartbeats in turn, and hangs up at `undefined`. It may be `late`, or `silent`. */
async function brokerThatSays(...answers) {
  const arrivals = [];
  const server = createServer((socket) => {
    const reply = (frame) => {
      arrivals.push(performance.now());
      const answer = answers.shift();
      if (!answer) return socket.destroy();
      const response = Buffer.alloc(16);
      response.writeInt32BE(12);
      frame.copy(response, 4, 8, 12);
      response.writeInt32BE(answer.throttle ?? 0, 9);
      response.writeInt16BE(answer.errorCode ?? 0, 13);
      return answer.silent || setTimeout(() => socket.write(response), answer.late);
    };
    socket.on('error', () => {}).on('data', framesOf(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const channel = new Channel({ clientId: 'test', requestTimeout: 500 }, {});
  onTestFinished(() => void server.close(channel.close()));
  const address = { host: '127.0.0.1', port: server.address().port };
  return { channel, arrivals, beat: () => channel.send(address, heartbeatV4.api, 'group', 1, 'member', null) };
}

it('sends nothing for as long as the broker throttles it', async () => {
  const { arrivals, beat } = await brokerThatSays({ throttle: 200 }, {});
  await beat();
  await beat();
  expect(arrivals[1] - arrivals[0]).toBeGreaterThan(150);
});

it('does not count a throttle against the requests that were already sent', async () => {
  const { channel, beat } = await brokerThatSays({ throttle: 60_000 }, { late: 700, errorCode: 27 });
  const [, second] = await Promise.all([beat(), beat()]);
  expect([second.errorCode, channel.unanswered]).toEqual([27, 0]);
});

it('gives up a broker that stays silent, with every request to it', async () => {
  const { channel, beat } = await brokerThatSays({}, { silent: true }, { silent: true });
  const outcomes = await Promise.allSettled([beat(), beat(), beat()]);
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, 'broker-unreachable', 'broker-unreachable']);
  expect(channel.unanswered).toBe(2);
});

it.each([{ auth: 'x' }, { 'pool-id': 'x' }, { pool: '' }, { pool: undefined }, { pool: 'a\x01b=c' }])(
  'refuses the SASL extensions %j',
  (extensions) => {
    const sasl = { mechanism: 'OAUTHBEARER', token: () => '', extensions };
    expect(() => securityOf({ sasl })).toThrow(/SASL extension .* cannot be sent/);
  },
);

it('counts a request that got no answer, and connects again for the next', async () => {
  const { channel, beat } = await brokerThatSays(undefined, { errorCode: 27 });
  await expect(beat()).rejects.toMatchObject({ remedy: 'retry', code: 'broker-unreachable' });
  expect([(await beat()).errorCode, channel.unanswered]).toEqual([27, 1]);
});

it('passes on an error code that is newer than the library', async () => {
  const { beat } = await brokerThatSays({ errorCode: 999 });
  expect(kafkaError((await beat()).errorCode)).toMatchObject({ remedy: 'configure', kafkaName: 'ERROR_999' });
});

it('takes bootstrap addresses as people write them', () => {
  expect(parseBootstrap(' PLAINTEXT://a.example:9092, [::1]:9093,')).toEqual([
    { host: 'a.example', port: 9092 },
    { host: '::1', port: 9093 },
  ]);
});

it.each(['', 'localhost', 'a:0', 'a:65536', 'a:1 b:2', 'me:hunter2@a:1', 'me:hunter2,x@a:1'])(
  'refuses the bootstrap address "%s", and shows no password',
  (bootstrap) => expect(() => parseBootstrap(bootstrap)).toThrow(/^(?!.*hunter2).*is not host:port/),
);
