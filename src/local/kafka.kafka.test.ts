import { expect, it } from 'vitest';
import { startKafka } from './kafka.ts';

it('gives the reason for which Kafka refuses a setting', async () => {
  await expect(startKafka({ config: { 'num.io.threads': 'många\\' } })).rejects.toMatchObject({
    code: 'kafka-failed',
    message: expect.stringMatching(/m.+nga\\ for configuration num\.io\.threads/),
  });
});
