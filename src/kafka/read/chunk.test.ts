import fc from 'fast-check';
import { expect, it } from 'vitest';
import { batchOf, codecs, reseal } from '../../../test/support/kafka/batch.fixture.ts';
import * as at from '../batch/layout.ts';
import { Chunk } from './chunk.ts';

const start = (offset) => ({ offset, lastEpoch: -1 });

function stored(offset, count, { producer = 0, key = null, attributes = 0 } = {}) {
  const records = Array.from({ length: count }, () => ({ key, value: 'v', headers: [] }));
  const batch = batchOf(records, { producerId: BigInt(producer) });
  at.writeInt64(batch, offset, at.BASE_OFFSET);
  batch.writeInt16BE(attributes, at.ATTRIBUTES);
  return reseal(batch);
}

/** A log as a broker keeps it. Producer 0 writes outside transactions; the others' all end. */
function logOf(steps) {
  const log = { batches: [], aborted: [], committed: [], end: 0 };
  const open = new Map();
  const append = (count, options) => {
    log.batches.push({ bytes: stored(log.end, count, options), end: log.end + count });
    log.end += count;
    return Array.from({ length: count }, (_, i) => log.end - count + i);
  };
  for (const [producer, step] of [...steps, [1, 'abort'], [2, 'commit']]) {
    const offsets = open.get(producer) ?? [];
    if (typeof step === 'number' && producer === 0) log.committed.push(...append(step));
    else if (typeof step === 'number') {
      open.set(producer, [...offsets, ...append(step, { producer, attributes: at.TRANSACTIONAL_BIT })]);
    } else if (producer > 0) {
      const key = Buffer.from([0, 0, 0, step === 'commit' ? 1 : 0]);
      const [marker] = append(1, { producer, key, attributes: at.TRANSACTIONAL_BIT | at.CONTROL_BIT });
      if (step === 'commit') log.committed.push(...offsets);
      else if (offsets.length > 0) log.aborted.push({ producerId: producer, firstOffset: offsets[0], marker });
      open.delete(producer);
    }
  }
  return log;
}

it('gives exactly the committed records, from any offset and however the fetches are cut', () => {
  const steps = fc.array(fc.tuple(fc.nat(2), fc.constantFrom(1, 2, 3, 'commit', 'abort')), {
    maxLength: 40,
    size: 'max',
  });
  const check = (log, from, fetchBytes) => {
    const seen = [];
    for (let position = start(from); position.offset < log.end; ) {
      const rest = log.batches.filter(({ end }) => end > position.offset).map(({ bytes }) => bytes);
      const aborted = log.aborted.filter(({ marker }) => marker >= position.offset);
      const chunk = new Chunk({ bytes: Buffer.concat(rest).subarray(0, fetchBytes), aborted, stableEnd: log.end });
      const delivery = chunk.take(position, codecs);
      seen.push(...delivery.records.map(({ offset }) => offset));
      position = delivery.position;
      expect([position, chunk.isSpent]).toEqual([chunk.end, true]);
    }
    expect(seen).toEqual(log.committed.filter((offset) => offset >= from).sort((a, b) => a - b));
  };
  const fetchBytes = fc.integer({ min: 100, max: 1500 });
  fc.assert(fc.property(steps.map(logOf), fc.nat(12), fetchBytes, check), { seed: 98, numRuns: 400 });
});

it('gives what comes before a damaged batch, and never what comes after', () => {
  const batches = [stored(0, 2), stored(2, 2), stored(4, 2)];
  batches[1][at.RECORDS + 3] ^= 1;
  const chunk = new Chunk({ bytes: Buffer.concat(batches), aborted: [], stableEnd: 6 });
  const { records, position } = chunk.take(start(0), codecs);
  expect([records.length, position.offset]).toEqual([2, 2]);
  expect(() => chunk.take(position, codecs)).toThrow('its checksum is wrong');
});

it('asks for exactly the next batch and the size of the one after, once it has seen its start', () => {
  const [small, large] = [stored(0, 1), stored(1, 100)];
  const needs = (seen) =>
    new Chunk({ bytes: Buffer.concat([small, large.subarray(0, seen)]), aborted: [], stableEnd: 101 }).nextBatchBytes;
  expect([needs(at.PREFIX), needs(at.PREFIX - 1)]).toEqual([large.length + at.PREFIX, small.length + at.PREFIX]);
});

it('decodes a backlog piece by piece', () => {
  const batches = Array.from({ length: 50 }, (_, i) => stored(i * 1000, 1000));
  const chunk = new Chunk({ bytes: Buffer.concat(batches), aborted: [], stableEnd: 50_000 });
  const { records, position } = chunk.take(start(0), codecs);
  expect([records.length, chunk.isSpent]).toEqual([position.offset, false]);
});

it.each([
  ['many records', 250_000, null],
  ['many bytes', 20, Buffer.alloc(2 ** 20)],
])('gives a batch of %s in parts that do not keep it alive', (_, count, value) => {
  const bytes = batchOf(Array(count).fill({ key: null, value, headers: [] }));
  const chunk = new Chunk({ bytes, aborted: [], stableEnd: count });
  const head = chunk.take(start(0), codecs);
  const rest = chunk.take(head.position, codecs);
  const isInOrder = [...head.records, ...rest.records].every(({ offset }, index) => offset === index);
  expect([head.records.length, isInOrder, chunk.isSpent]).toEqual([head.position.offset, true, true]);
  expect([rest.records.length > 0, head.records.length + rest.records.length]).toEqual([true, count]);
  expect(head.records[0].unpack().value?.buffer.byteLength ?? 0).toBeLessThan(2 ** 21);
});

it('gives the batches of one leader epoch at a time', () => {
  const batches = [3, 3, 4].map((epoch, index) => {
    const batch = stored(2 * index, 2);
    batch.writeInt32BE(epoch, at.LEADER_EPOCH);
    return batch;
  });
  const chunk = new Chunk({ bytes: Buffer.concat(batches), aborted: [], stableEnd: 6 });
  const { position } = chunk.take(start(0), codecs);
  expect([position, chunk.take(position, codecs).position]).toEqual([
    { offset: 4, lastEpoch: 3 },
    { offset: 6, lastEpoch: 4 },
  ]);
});
