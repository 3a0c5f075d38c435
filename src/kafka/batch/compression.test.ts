import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { codecs } from '../../../test/support/kafka/batch.fixture.ts';
import { loadZstd } from '../node20.ts';
import { zstdSize } from './inflated-size.ts';

/** The gzip jobs that were given to the thread pool. They run when a test says so. */
const jobs = vi.hoisted(() => []);

vi.mock('node:zlib', async (original) => ({ ...(await original()), gzip: (...job) => jobs.push(job) }));

const large = Buffer.from(Array.from({ length: 100_000 }, (_, at) => at).join());
const { compress, decompress } = codecs.gzip;
const runJob = () =>
  new Promise((resolve) => {
    const [data, options, done] = jobs.shift();
    zlib.gzip(data, options, (error, compressed) => resolve(done(error, compressed) ?? compressed));
  });

it('a large zstd frame states its size, whichever thread makes it', async () => {
  const zstd = await loadZstd();
  const frames = [zstd.compress(large)];
  if (zstd.compressInPool) frames.push(await promisify(zstd.compressInPool)(large));
  for (const frame of frames) {
    expect([zstdSize(frame), codecs.zstd.decompress(frame).equals(large)]).toEqual([large.length, true]);
  }
});

it('a small batch is compressed at once, and a large one in the thread pool', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  expect(decompress(compress(large.subarray(0, 1000)))).toEqual(large.subarray(0, 1000));
  const [given, made] = await Promise.all([compress(large), runJob()]);
  expect([given === made, decompress(given).equals(large)]).toEqual([true, true]);
});

it('a busy pool holds up one batch, and is given no other until it has got to that one', async () => {
  expect(decompress(await compress(large)).equals(large)).toBe(true);
  expect([decompress(compress(large)).equals(large), jobs.length]).toEqual([true, 1]);
  await runJob();
  const next = compress(large);
  expect(jobs).toHaveLength(1);
  await Promise.all([next, runJob()]);
});
