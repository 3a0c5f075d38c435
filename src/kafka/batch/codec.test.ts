import { deepStrictEqual } from 'node:assert';
import { randomBytes } from 'node:crypto';
import { createRecordsBatch, Reader, readRecordsBatch } from '@platformatic/kafka';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { batchOf, codecs, reseal } from '../../../test/support/kafka/batch.fixture.ts';
import { toBuffer } from '../../core/bytes.ts';
import { decodeBatch, verifyBatch } from './decoder.ts';
import { encodeBatch, RecordTooLarge } from './encoder.ts';
import * as at from './layout.ts';
import { PackedOutput } from './packed-output.ts';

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

  it.each(['gzip', 'snappy', 'lz4'])("writes %s that the library's decoder reads", async (codec) => {
    const check = async (records) => {
      const batch = readRecordsBatch(Reader.from(await batchOf(records, { codec: codecs[codec] })));
      const seen = batch.records.map((one) => ({
        ...one,
        timestamp: Number(batch.firstTimestamp + one.timestampDelta),
      }));
      expect(seen.map(plain)).toEqual(records.map(plain));
    };
    await fc.assert(fc.asyncProperty(anyRecords, check), { ...seeded, numRuns: 50 });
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

  it.each(NAMES)('leaves earlier %s batches intact while it goes through its buffers', async (codec) => {
    const values = [0.9, 2.5, 0.001, 5, 1.2].map((mib) => randomBytes(Math.ceil(mib * 2 ** 20)));
    const records = (value) => [value.subarray(0, 9), value].map((part) => ({ key: null, value: part, headers: [] }));
    const batches = await Promise.all(values.map((value) => batchOf(records(value), { codec: codecs[codec] })));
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

describe('a packed output', () => {
  const ofLength = (...lengths) => fc.constantFrom(...lengths).map((length) => 'x'.repeat(length));
  const short = fc.oneof(fc.string(), ofLength(0, 62, 63));
  const oddity = fc.constantFrom('\x7f', '\x80', 'é', '\u0100', '€', '😀', '\ud83d', '\ude00');
  const odd = fc.oneof(
    ofLength(64, 65, 127, 128),
    fc.tuple(ofLength(0, 1, 61, 62, 63), oddity).map((parts) => parts.join('')),
    fc.tuple(oddity, short).map((parts) => parts.join('')),
  );
  // One odd header sends the whole record down the slow path, so most must be ordinary.
  const anyHeader = fc.oneof(
    { weight: 12, arbitrary: fc.tuple(short, short) },
    { weight: 1, arbitrary: fc.tuple(odd, short) },
    { weight: 2, arbitrary: fc.tuple(short, fc.oneof(odd, field)) },
  );
  const recordOf = (fields) => ({ topic: 't', key: null, value: null, headers: [], timestamp: 1, ...fields });

  /** All are packed before any is read, so that one which writes over another is noticed. */
  function expectIntact(records) {
    const packed = records.map(PackedOutput.of);
    expect(batchOf(packed).equals(byLibrary(records))).toBe(true);
    // Vitest compares buffers a byte at a time.
    deepStrictEqual(packed.map(plain), records.map(plain));
  }

  it('gives back its fields, and is packed only once, since a refusal names it by identity', () => {
    const check = (records, partition) => {
      expectIntact(records);
      const packed = PackedOutput.of({ ...records[0], partition });
      expect([packed.topic, packed.partition]).toEqual(['t', partition]);
      expect(PackedOutput.of(packed)).toBe(packed);
    };
    fc.assert(fc.property(anyRecords, fc.option(fc.nat(), { nil: undefined }), check), seeded);
  });

  it('keeps the headers of records that share header objects, in the same places or in others', () => {
    const anyEdit = fc.record({ place: fc.nat(19), from: fc.nat(19), count: fc.nat(20) });
    const check = (headers, edits) => {
      const records = edits.map(({ place, from, count }) => {
        return recordOf({ headers: headers.with(place, headers[from]).slice(0, count) });
      });
      expectIntact([...records, recordOf({ headers })]);
    };
    const headers = fc.array(anyHeader, { minLength: 20, maxLength: 20 });
    fc.assert(fc.property(headers, fc.array(anyEdit, { minLength: 2 }), check), seeded);
  });

  it('stays intact from slab to slab, and when it is too large for one', () => {
    // A quarter of a slab is 65,536 bytes, and text is reckoned at three bytes a unit.
    const nearEdge = fc.tuple(fc.constantFrom(8192, 21_845, 65_536), fc.integer({ min: -100, max: 10 }));
    const length = fc.oneof(
      fc.nat(22_000),
      nearEdge.map(([edge, by]) => edge + by),
      fc.constant(270_000),
    );
    const value = fc
      .tuple(length, fc.constantFrom('x', 'é', '€', '\ud83d', 0, 255))
      .map(([size, unit]) => (typeof unit === 'string' ? unit.repeat(size) : Buffer.alloc(size, unit)));
    const record = fc.record({ key: field, value, headers: fc.array(anyHeader, { maxLength: 3 }) }).map(recordOf);
    fc.assert(fc.property(fc.array(record, { minLength: 12 }), expectIntact), { ...seeded, numRuns: 20 });
  });

  it('stays intact when it is all lengths, up to the last byte of a slab', () => {
    const headers = Array.from({ length: 500 }, () => ['', null]);
    const packed = Array.from({ length: 600 }, () => PackedOutput.of(recordOf({ headers })));
    const expected = byLibrary([recordOf({ headers })]);
    expect(packed.filter((record) => !batchOf([record]).equals(expected))).toHaveLength(0);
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

  it('gives records that, once detached, outlive the bytes of their batch', () => {
    const check = (records) => {
      const batch = byLibrary(records);
      const views = decodeBatch(batch, 0, codecs).records;
      const detached = views.map((record) => record.detach());
      batch.fill(0xff);
      const placeOf = ({ offset, timestamp, size }) => [offset, timestamp, size];
      for (const copies of [detached, detached.map((record) => record.detach())]) {
        deepStrictEqual(
          copies.map((record) => plain(record.unpack())),
          records.map(plain),
        );
        expect(copies.map(placeOf)).toEqual(views.map(placeOf));
      }
    };
    fc.assert(fc.property(anyRecords, check), seeded);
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

  it.each(NAMES.slice(1))('refuses %s that would inflate beyond the limit', async (codec) => {
    const bomb = await codecs[codec].compress(Buffer.alloc(at.MAX_INFLATED_BYTES + 1));
    expect(() => codecs[codec].decompress(bomb)).toThrow(at.OverLimit);
  });
});
