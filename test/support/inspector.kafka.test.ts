import { expect, onTestFinished, test } from 'vitest';
import { Inspector } from './inspector.ts';
import { createTopics, sharedBootstrap, uniqueName } from './rigs.ts';
import { javaWrite } from './witness.ts';

test('the inspector reads each committed record once, byte for byte, and nothing that was aborted', async () => {
  const [java, prefix] = [new Inspector(sharedBootstrap()), uniqueName()];
  onTestFinished(() => java.close());
  const topic = `${prefix}.one`;
  await createTopics(java.bootstrap, [topic]);
  const record = { topic, key: null, value: Buffer.from('00ff', 'hex'), headers: [['empty', null] as const] };
  await java.write([record]);
  expect(await java.read(prefix)).toMatchObject([record]);

  const later = [{ topic, value: 'aborted' }, 'abort', { topic, value: 'committed' }] as const;
  await javaWrite(java.bootstrap, later, { transactionalId: prefix });
  expect((await java.read(prefix, { awaitOpen: true })).map(({ value }) => String(value))).toEqual(['committed']);

  await java.configure(topic, 'max.message.bytes', 100);
  await expect(java.write([{ topic, value: 'x'.repeat(200) }])).rejects.toThrow('RecordTooLarge');
  await java.remove(prefix);
});

test('of reads that overlap, none is answered before the one that took the records', async () => {
  const [topic, inspector] = [uniqueName(), new Inspector(sharedBootstrap())];
  onTestFinished(() => inspector.close());
  await createTopics(sharedBootstrap(), [topic]);
  for (let round = 0; round < 3; round++) {
    await inspector.write(Array(5_000).fill({ topic, value: 'v' }));
    const reads = Array.from({ length: 6 }, () => inspector.read(topic));
    expect((await Promise.race(reads)).length).toBe(5_000);
    expect((await Promise.all(reads)).flat().length).toBe(5_000);
  }
});
