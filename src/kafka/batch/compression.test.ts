import { expect, it, vi } from 'vitest';
import { codecs } from '../../../test/support/kafka/batch.fixture.ts';
import { zstdSize } from './inflated-size.ts';

const pool = vi.hoisted(() => ({ isBusy: false, jobs: 0 }));

vi.mock('node:zlib', async (original) => {
  const zlib = await original();
  const gzip = (...job) => {
    pool.jobs++;
    if (!pool.isBusy) zlib.gzip(...job);
  };
  return { ...zlib, gzip };
});

const large = Buffer.from(Array.from({ length: 100_000 }, (_, at) => at).join());

it.each(Object.keys(codecs))('%s gives a large batch back as it was', async (name) => {
  const codec = codecs[name];
  expect(codec.decompress(await codec.compress(large)).equals(large)).toBe(true);
});

it('a large zstd frame states its size', async () => {
  expect(zstdSize(await codecs.zstd.compress(large))).toBe(large.length);
});

it('only a large batch goes to the thread pool, and it is compressed even if the pool never gets to it', async () => {
  Object.assign(pool, { isBusy: true, jobs: 0 });
  const { compress, decompress } = codecs.gzip;
  const both = [large.subarray(0, 1000), large];
  const compressed = await Promise.all(both.map(compress)).finally(() => Object.assign(pool, { isBusy: false }));
  expect([compressed.map((one, at) => decompress(one).equals(both[at])), pool.jobs]).toEqual([[true, true], 1]);
});
