import { expect, test, vi } from 'vitest';
import { waitUntil } from '../../test/support/wait.ts';

test('zstd goes on working when a second copy of millrace loads it', async () => {
  const data = Buffer.from('millrace '.repeat(1_000));
  const first = await (await import('./node20.ts')).loadZstd();
  const packed = first.compress(data);
  vi.resetModules();
  const instantiate = vi.spyOn(WebAssembly, 'instantiate');
  const second = await (await import('./node20.ts')).loadZstd();
  await waitUntil('any new instance', () => instantiate.mock.settledResults.every(({ type }) => type === 'fulfilled'));
  for (const zstd of [first, second]) {
    expect(zstd.compress(data).equals(packed)).toBe(true);
    expect(zstd.decompress(packed, data.length).equals(data)).toBe(true);
  }
});
