import { murmur2 as byLibrary } from '@platformatic/kafka';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { murmur2, Partitioner } from './partitioner.ts';

it("hashes text and bytes as the library's murmur2 does", () => {
  const bytes = fc.uint8Array().map((array) => Buffer.from(array));
  const keys = fc.oneof(bytes, fc.string({ unit: 'binary' }), fc.string({ unit: 'binary', minLength: 300 }));
  fc.assert(
    fc.property(keys, (key) => murmur2(key) === (byLibrary(Buffer.from(key)) | 0)),
    { seed: 2, numRuns: 500 },
  );
});

it('spreads records without a key evenly', () => {
  const partitioner = new Partitioner();
  const picks = Array.from({ length: 6 }, () => partitioner.pick({ key: null }, 3));
  expect(picks.sort()).toEqual([0, 0, 1, 1, 2, 2]);
});
