import { inspect, types } from 'node:util';
import type { OutputRecord } from '../broker/records.ts';
import { type Bytes, copyOf, type Header } from '../core/bytes.ts';
import { MillraceError } from '../core/errors.ts';
import { checkOptions, type KnownOptions } from '../core/known-options.ts';
import { young, youngArray } from '../core/young.ts';
import type { Delivery } from '../engine/index.ts';
import { originalHeaders } from '../envelope/retry-headers.ts';
import type { ConsumerRecord, ProducerRecord } from './api.ts';
import { isTopicName, TOPIC_RULE } from './settings.ts';

// Bytes are copied in both directions. A handler may then change or keep a buffer without changing its retry, its dead
// letter or an output that waits for its commit, and without keeping a whole fetch response alive.

const FIELDS: KnownOptions<ProducerRecord> = {
  key: true,
  value: true,
  headers: true,
  partition: true,
  timestamp: true,
};
const LARGEST = { partition: 2 ** 31 - 1, timestamp: 8.64e15 };

export function consumerRecord({
  place,
  record,
  retryHeaders,
}: Pick<Delivery, 'place' | 'record' | 'retryHeaders'>): ConsumerRecord {
  const { topic, partition } = retryHeaders?.origin ?? place;
  const headers = retryHeaders ? originalHeaders(record.headers) : record.headers;
  return young({
    topic,
    partition,
    offset: (retryHeaders?.origin ?? record).offset,
    timestamp: retryHeaders?.originTimestamp ?? record.timestamp,
    key: copyOf(record.key),
    value: copyOf(record.value),
    headers: headers.map(([name, value]) => youngArray(name, copyOf(value))),
  });
}

/** @param call as the user wrote it, such as `ctx.produce` */
export function outputRecord(call: string, topic: string, record: ProducerRecord): OutputRecord {
  if (!isTopicName(topic)) throw invalid(`${call} was given ${kindOf(topic)} as its topic.`, TOPIC_RULE);
  if (typeof record !== 'object' || record === null || Array.isArray(record) || types.isUint8Array(record)) {
    throw invalid(`${call} was given no record for ${topic}.`, `Call ${call}(topic, { key, value }) for each record.`);
  }
  checkOptions(`A record for ${call}`, record, FIELDS);
  return {
    topic,
    partition: wholeNumber(record, 'partition', topic),
    key: bytesOf(record.key ?? null, 'key', topic),
    value: bytesOf(record.value, 'value', topic),
    headers: headersOf(record.headers ?? [], topic),
    timestamp: wholeNumber(record, 'timestamp', topic),
  };
}

/** An undefined value is refused, not taken for a tombstone: on a compacted topic that would delete the key. */
function bytesOf(data: unknown, part: string, topic: string): Bytes | null {
  if (data === null || typeof data === 'string') return data;
  if (types.isUint8Array(data)) return Buffer.from(data);
  const next = 'Give a string, a Buffer or null. For an object, use JSON.stringify.';
  throw invalid(`The ${part} of a record for ${topic} is ${kindOf(data)}.`, next);
}

function headersOf(given: NonNullable<ProducerRecord['headers']>, topic: string): Header[] {
  if (typeof given !== 'object') throw malformedHeaders(topic);
  const headers: Header[] = [];
  // Not only arrays: a Map has no entries as an object, so its headers would be dropped.
  if (Symbol.iterator in given) {
    for (const pair of given) {
      if (!Array.isArray(pair) || pair.length !== 2 || typeof pair[0] !== 'string') throw malformedHeaders(topic);
      headers.push(headerOf(pair[0], pair[1], topic));
    }
    return headers;
  }
  for (const name of Object.keys(given)) {
    const values = given[name];
    if (Array.isArray(values)) for (const value of values) headers.push(headerOf(name, value, topic));
    else if (values !== undefined) headers.push(headerOf(name, values, topic));
  }
  return headers;
}

function headerOf(name: string, value: unknown, topic: string): Header {
  return [name, typeof value === 'string' ? value : bytesOf(value, `header "${name.slice(0, 80)}"`, topic)];
}

function malformedHeaders(topic: string): MillraceError {
  return invalid(`The headers of a record for ${topic} are malformed.`, 'Give { name: value }, or [[name, value]].');
}

function wholeNumber(record: ProducerRecord, field: keyof typeof LARGEST, topic: string): number | undefined {
  const value = record[field];
  if (value === undefined || (Number.isInteger(value) && value >= 0 && value <= LARGEST[field])) return value;
  const next = `Give a whole number from 0${field === 'timestamp' ? ', of milliseconds since 1970' : ''}, or leave it out.`;
  throw invalid(`The ${field} of a record for ${topic} is ${kindOf(value)}.`, next);
}

/** Never an object's content, which may be personal data. */
function kindOf(value: unknown): string {
  if (types.isPromise(value)) return 'a promise';
  return typeof value === 'object' && value !== null ? 'an object' : inspect(value, { maxStringLength: 80 });
}

function invalid(problem: string, next: string): MillraceError {
  return new MillraceError('invalid-output', problem, { next });
}
