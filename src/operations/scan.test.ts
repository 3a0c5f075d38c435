import { expect, test } from 'vitest';
import { systemClock } from '../core/clock.ts';
import { MemoryCluster } from '../testing/memory/cluster.ts';
import { scan } from './scan.ts';

function stage(partitions) {
  const cluster = new MemoryCluster(systemClock, { offsetsPerDelivery: 3 });
  cluster.createTopic('t', { partitions });
  const places = Array.from({ length: partitions }, (_, partition) => ({ topic: 't', partition }));
  for (const place of places)
    for (let n = 0; n < 10; n++) cluster.append({ ...place, key: null, value: 'v', headers: [] });
  const broker = cluster.connect();
  const offsets = [];
  const deployment = { broker, reader: broker.reader({ clientId: 'test' }), clock: systemClock };
  const read = (spans, options) =>
    scan(deployment, spans, (_, records) => void offsets.push(...records.map(({ offset }) => offset)), options);
  return { cluster, places, offsets, read };
}

test('it reads exactly the spans, also more than are open at once', async () => {
  const { places, offsets, read } = stage(300);
  await read(places.map((place) => ({ place, from: 2, to: 6 })));
  expect([offsets.length, [...new Set(offsets)].sort()]).toEqual([1200, [2, 3, 4, 5]]);
});

test('it goes on after what retention has taken', async () => {
  const { cluster, places, offsets, read } = stage(2);
  for (const place of places) cluster.dropBefore(place, 8);
  await read(places.map((place) => ({ place, from: 0, to: place.partition === 0 ? 10 : 5 })));
  expect(offsets).toEqual([8, 9]);
});

test('it fails, and does not hang, on a stalled or missing partition and on the signal', async () => {
  const { places, read } = stage(1);
  const beyond = [{ place: places[0], from: 0, to: 11 }];
  await expect(read(beyond, { patience: 20 })).rejects.toMatchObject({ code: 'read-stalled' });
  await expect(read(beyond, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({ name: 'TimeoutError' });
  await expect(read([{ place: { topic: 'gone', partition: 0 }, from: 0, to: 1 }])).rejects.toThrow('gone');
});
