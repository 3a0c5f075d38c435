import { randomBytes } from 'node:crypto';
import { createRecordsBatch, Reader, readRecordsBatch } from '@platformatic/kafka';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { toBuffer } from '../../core/bytes.ts';
import { batchOf, codecs, reseal } from './batch.fixture.ts';
import { decodeBatch, verifyBatch } from './decoder.ts';
import { encodeBatch, RecordTooLarge } from './encoder.ts';
import * as at from './layout.ts';

const seeded = { seed: 890, numRuns: 300, endOnFailure: true };
const NAMES = Object.keys(codecs);

const text = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary', maxLength: 80 }),
  fc.string({ minLength: 60, maxLength: 200 }),
);
const binary = fc.uint8Array({ maxLength: 200, size: 'medium' }).map((bytes) => Buffer.from(bytes));
const field = fc.oneof(text, binary, fc.constant(null));
const anyRecord = fc.record({
  topic: fc.constant('t'),
  key: field,
  value: field,
  headers: fc.array(fc.tuple(fc.oneof(fc.constantFrom('a', 'b', 'é'), text), field), { maxLength: 5 }),
  // The library encodes a difference of 2^31 ms or more wrongly.
  timestamp: fc.oneof(fc.nat(300), fc.nat(2 ** 31 - 1)).map((ms) => 2 ** 40 + ms),
});
const anyRecords = fc.array(anyRecord, { minLength: 1, maxLength: 8 });

const bytesOf = (data) => (data === null ? null : toBuffer(data));
/** What a reader should see, with all text as bytes. */
const plain = ({ key, value, headers, timestamp }) => ({
  key: bytesOf(key),
  value: bytesOf(value),
  headers: headers.map(([name, data]) => [bytesOf(name), bytesOf(data)]),
  timestamp,
});

function byLibrary(records, compression = 'none') {
  // A Map with Buffers for keys can hold a name twice.
  const messages = records
    .map(plain)
    .map((one) => ({ ...one, headers: new Map(one.headers), timestamp: BigInt(one.timestamp) }));
  return createRecordsBatch(messages, { compression, producerId: 7n, producerEpoch: 0, partitionLeaderEpoch: -1 })
    .buffer;
}

function read(batch, from = 0) {
  verifyBatch(batch);
  return decodeBatch(batch, from, codecs).records.map((record) => record.unpack());
}

describe('the batch encoder', () => {
  it("writes the same bytes as the library's", () => {
    fc.assert(
      fc.property(anyRecords, (records) => batchOf(records).equals(byLibrary(records))),
      seeded,
    );
  });

  it.each(['gzip', 'snappy', 'lz4'])("writes %s that the library's decoder reads", (codec) => {
    const check = (records) => {
      const batch = readRecordsBatch(Reader.from(batchOf(records, { codec: codecs[codec] })));
      const seen = batch.records.map((one) => ({
        ...one,
        timestamp: Number(batch.firstTimestamp + one.timestampDelta),
      }));
      expect(seen.map(plain)).toEqual(records.map(plain));
    };
    fc.assert(fc.property(anyRecords, check), { ...seeded, numRuns: 50 });
  });

  it('fills each batch up to its limit, and exceeds that only for a record on its own', () => {
    const check = (records, maxBytes) => {
      const options = { producerId: 7n, producerEpoch: 0, sequence: 0, transactional: false, codec: codecs.none };
      const batches = [];
      for (let from = 0; from < records.length; ) {
        const { bytes, count } = encodeBatch(records, from, { ...options, maxBytes });
        expect(count === 1 || bytes.length <= maxBytes).toBe(true);
        const fuller = records.slice(from, from + count + 1);
        if (fuller.length > count) expect(batchOf(fuller).length).toBeGreaterThan(maxBytes);
        batches.push(bytes);
        from += count;
      }
      expect(batches.flatMap((batch) => read(batch)).map(plain)).toEqual(records.map(plain));
    };
    fc.assert(fc.property(anyRecords, fc.integer({ min: 0, max: 1500 }), check), seeded);
  });

  it.each(NAMES)('leaves earlier %s batches intact while it goes through its buffers', (codec) => {
    const values = [0.9, 2.5, 0.001, 5, 1.2].map((mib) => randomBytes(Math.ceil(mib * 2 ** 20)));
    const records = (value) => [value.subarray(0, 9), value].map((part) => ({ key: null, value: part, headers: [] }));
    const batches = values.map((value) => batchOf(records(value), { codec: codecs[codec] }));
    expect(batches.map((batch, i) => read(batch)[1].value.equals(values[i]))).not.toContain(false);
  });

  it('keeps times that are years apart', () => {
    const check = (times) => {
      const batch = batchOf(times.map((timestamp) => ({ key: null, value: null, headers: [], timestamp })));
      expect(read(batch).map(({ timestamp }) => timestamp)).toEqual(times);
    };
    fc.assert(fc.property(fc.array(fc.integer({ min: 0, max: 2 ** 52 - 1 }), { minLength: 1 }), check), seeded);
  });

  it('refuses an impossible time, and a record beyond the limit', () => {
    const record = { key: null, value: 'v', headers: [] };
    for (const timestamp of [-1, Number.NaN, 2 ** 53]) {
      expect(() => batchOf([{ ...record, timestamp }])).toThrow('its timestamp is');
    }
    expect(() => batchOf([{ ...record, value: Buffer.alloc(at.MAX_RECORDS_BYTES) }])).toThrow(RecordTooLarge);
  });
});

describe('the batch decoder', () => {
  it("reads what the library's encoder wrote, from any offset, with strings exactly for ASCII", () => {
    const check = (records, from, compression) => {
      const seen = read(byLibrary(records, compression), from);
      expect(seen.map(plain)).toEqual(records.slice(from).map(plain));
      expect(seen.map(({ offset }) => offset)).toEqual([...records.keys()].slice(from));
      for (const data of seen.flatMap(({ key, headers }) => [key, ...headers.map(([, value]) => value)])) {
        if (data !== null) expect(typeof data === 'string').toBe(toBuffer(data).every((byte) => byte < 0x80));
      }
    };
    fc.assert(fc.property(anyRecords, fc.nat(3), fc.constantFrom('none', 'gzip', 'snappy', 'lz4'), check), seeded);
  });

  it("takes the broker's time where the topic stamps it", () => {
    const batch = batchOf([5, 9].map((timestamp) => ({ key: null, value: 'v', headers: [], timestamp })));
    batch.writeInt16BE(at.LOG_APPEND_TIME_BIT, at.ATTRIBUTES);
    at.writeInt64(batch, 1234, at.MAX_TIMESTAMP);
    expect(read(reseal(batch)).map(({ timestamp }) => timestamp)).toEqual([1234, 1234]);
  });

  it('notices any changed bit from the format byte on, and any cut', () => {
    const check = (records, place, bit) => {
      const batch = batchOf(records);
      expect(() => read(batch.subarray(0, place % batch.length))).toThrow(RangeError);
      batch[at.MAGIC + (place % (batch.length - at.MAGIC))] ^= 1 << bit;
      expect(() => read(batch)).toThrow(RangeError);
    };
    fc.assert(fc.property(anyRecords, fc.nat(), fc.nat(7), check), seeded);
  });

  it('either refuses malformed records under a right checksum, or reads them as the library does', () => {
    const outcomes = { refused: 0, read: 0 };
    const fields = ({ key, value, headers }) => [bytesOf(key), value, headers.map(([, data]) => bytesOf(data))];
    const check = (records, place, byte) => {
      const batch = batchOf(records);
      batch[at.RECORD_COUNT + (place % (batch.length - at.RECORD_COUNT))] = byte;
      let seen;
      try {
        seen = read(reseal(batch), Number.NEGATIVE_INFINITY);
      } catch (error) {
        outcomes.refused++;
        expect(error.message).toBe('its records are malformed');
        return;
      }
      outcomes.read++;
      expect(seen.map(fields)).toEqual(readRecordsBatch(Reader.from(batch)).records.map(fields));
    };
    fc.assert(fc.property(anyRecords, fc.nat(), fc.nat(255), check), { ...seeded, numRuns: 800 });
    expect(Math.min(outcomes.refused, outcomes.read)).toBeGreaterThan(100);
  });

  it.each(NAMES.slice(1))('still reads %s after any number of damaged batches', (codec) => {
    const good = [{ key: 'k', value: 'text '.repeat(50), headers: [], timestamp: 1 }];
    let refused = 0;
    const check = (records, place, byte) => {
      const batch = batchOf(records, { codec: codecs[codec] });
      batch[at.RECORDS + (place % (batch.length - at.RECORDS))] = byte;
      try {
        read(reseal(batch));
      } catch {
        refused++;
      }
      expect(read(batchOf(good, { codec: codecs[codec] })).map(plain)).toEqual(good.map(plain));
    };
    fc.assert(fc.property(anyRecords, fc.nat(), fc.nat(255), check), seeded);
    expect(refused).toBeGreaterThan(30);
  });

  it.each(NAMES.slice(1))('refuses %s that would inflate beyond the limit', (codec) => {
    const bomb = codecs[codec].compress(Buffer.alloc(at.MAX_RECORDS_BYTES + 1));
    expect(() => codecs[codec].decompress(bomb)).toThrow(RangeError);
  });
});
