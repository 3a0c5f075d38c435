import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toBuffer } from '../core/bytes.ts';
import { restoreRecords, storeRecords } from './stored-records.ts';

const text = fc.string({ unit: 'binary' });
const buffer = fc
  .oneof(fc.uint8Array(), text, fc.constant('\uFEFFwith a byte order mark'))
  .map((data) => Buffer.from(data));
const bytes = fc.oneof(fc.constant(null), text, buffer);
const record = fc.record({ topic: fc.string(), key: bytes, value: bytes, headers: fc.array(fc.tuple(text, bytes)) });

const hex = (data) => (data === null ? null : toBuffer(data).toString('hex'));
const onTheWire = ({ topic, key, value, headers }) => [
  topic,
  hex(key),
  hex(value),
  headers.map((pair) => pair.map(hex)),
];

test('any records come back byte for byte', () => {
  const property = fc.property(fc.array(record), (records) => {
    expect(restoreRecords(storeRecords(records)).map(onTheWire)).toEqual(records.map(onTheWire));
  });
  fc.assert(property, { seed: 7 });
});

test('the stored form is the documented one', () => {
  const records = [{ topic: 't', key: Buffer.from([0xff]), value: Buffer.from('{"a":"å"}'), headers: [['h', null]] }];
  expect(storeRecords(records)).toBe(
    '[{"topic":"t","key":{"base64":"/w=="},"value":"{\\"a\\":\\"å\\"}","headers":[["h",null]]}]',
  );
});
