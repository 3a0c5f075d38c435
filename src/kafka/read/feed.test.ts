import { setImmediate as turn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { batchOf, codecs } from '../../../test/support/kafka/batch.fixture.ts';
import * as at from '../batch/layout.ts';
import { Feed } from './feed.ts';
import { FULL_SHARE, ReadAhead } from './read-ahead.ts';

const OFFSET_OUT_OF_RANGE = 1;
const value = Buffer.alloc(2 ** 20 - 100);

function open(readAhead = new ReadAhead()) {
  const seen = { offsets: [], errors: [] };
  const host = {
    codecs,
    readAhead,
    wake() {},
    relocate() {},
    forget() {},
    boundsOf: async () => ({ start: 5, end: 9 }),
  };
  const feed = new Feed(host, { topic: 't', partition: 0 }, 0, {
    records: (records) => seen.offsets.push(...records.map(({ offset }) => offset)),
    error: ({ code }) => seen.errors.push(code),
  });
  /** Answers a fetch with one record of 1 MiB, at the offset that the feed asks for. */
  const answer = (changes = {}, damage = (_) => {}) => {
    const bytes = batchOf([{ key: null, value, headers: [] }]);
    at.writeInt64(bytes, feed.next.offset, at.BASE_OFFSET);
    damage(bytes);
    feed.receive({ errorCode: 0, stableEnd: 1000, aborted: [], bytes, ...changes }, bytes.length);
  };
  return Object.assign(seen, { feed, answer });
}

it('reads ahead only into free memory, or over what has lain unused, and loses nothing by it', async () => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(0);
  onTestFinished(() => now.mockRestore());
  const readAhead = new ReadAhead();
  const all = Array.from({ length: 50 }, () => open(readAhead));
  for (const { feed } of all) feed.pause();
  const readAll = () => {
    let fetches = 0;
    for (const { feed, answer } of [...all, ...all]) for (; feed.wantsFetch; fetches++) answer();
    return { fetches, heldMiB: all.reduce((held, { feed }) => held + feed.next.offset, 0) };
  };
  expect(readAll()).toEqual({ fetches: 25, heldMiB: 25 });
  now.mockReturnValue(6000);
  expect(readAll().heldMiB).toBe(31);
  expect([all[0].feed.next.offset, all[20].feed.next.offset]).toEqual([0, 2]);
  expect(all.flatMap(({ offsets }) => offsets)).toEqual([]);

  for (const { feed, answer, offsets } of [all[0], all[49]]) {
    feed.resume();
    for (; offsets.length < 4; await turn()) if (feed.wantsFetch) answer();
    expect(offsets.slice(0, 4)).toEqual([0, 1, 2, 3]);
  }
});

it('reports a batch that arrives damaged twice, and asks for the same offset again', () => {
  const { feed, answer, offsets, errors } = open();
  answer();
  answer({}, (bytes) => bytes.fill(1, 500, 501));
  expect(errors).toEqual([]);
  answer({}, (bytes) => bytes.fill(1, 500, 501));
  expect([offsets, errors, feed.next.offset]).toEqual([[0], ['batch-corrupt'], 1]);
  answer();
  expect(offsets).toEqual([0, 1]);
});

it.each([
  ['retention has passed', { errorCode: OFFSET_OUT_OF_RANGE }, 'offset-out-of-range'],
  ['the log was cut back from', { divergesAt: 0 }, 'log-truncated'],
])('delivers what it holds before it reports an offset that %s', async (_, refusal, code) => {
  const { feed, answer, offsets, errors } = open();
  feed.pause();
  answer();
  answer(refusal);
  expect([errors, feed.wantsFetch]).toEqual([[], false]);
  feed.resume();
  await turn();
  answer(refusal);
  await turn();
  await turn();
  expect([offsets, errors, feed.wantsFetch]).toEqual([[0], [code], false]);
});

it('asks for more when its next batch did not fit', () => {
  const { feed, answer } = open();
  answer({ bytes: batchOf([{ key: null, value, headers: [] }]).subarray(0, 65_536) });
  expect([feed.next.offset, feed.batchBytes, feed.wantsFetch]).toEqual([0, FULL_SHARE, true]);
});
