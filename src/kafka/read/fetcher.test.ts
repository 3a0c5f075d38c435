import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { batchOf, codecs } from '../../../test/support/kafka/batch.fixture.ts';
import { deferred } from '../../core/deferred.ts';
import { Feed } from './feed.ts';
import { RESPONSE_BYTES } from './fetch-request.ts';
import { Fetcher } from './fetcher.ts';
import { ReadAhead } from './read-ahead.ts';

/** A connection whose fetch is answered when the test says so, by default with no records. */
function lane() {
  const self = {
    waiting: undefined,
    send(_node, _api, { wants }) {
      self.waiting = { wants, answer: deferred() };
      return self.waiting.answer.promise;
    },
    async answer(found = {}) {
      const { wants, answer } = self.waiting;
      const nothing = { errorCode: 0, bytes: Buffer.alloc(0), aborted: [], stableEnd: 0 };
      const partitions = wants.map(({ topicId, partition }) => ({ topicId, partition, ...nothing, ...found }));
      self.waiting = undefined;
      answer.resolve({ errorCode: 0, sessionId: 0, partitions });
      await nextTurn();
    },
  };
  return self;
}

async function withOneOpenedDuringTheLongPoll() {
  const [watching, hurrying, readAhead] = [lane(), lane(), new ReadAhead()];
  const fetcher = new Fetcher({}, { watching, hurrying }, readAhead);
  for (const topic of ['early', 'late']) {
    const feed = new Feed({ readAhead, wake: () => fetcher.wake() }, { topic, partition: 0 }, 0, {});
    feed.locate(topic, 0);
    fetcher.feeds.add(feed);
    fetcher.wake();
    await nextTurn();
    await hurrying.answer();
  }
  return { watching, hurrying };
}

it('a quiet partition that is opened during a long poll joins the next, and short fetches end', async () => {
  const { watching, hurrying } = await withOneOpenedDuringTheLongPoll();
  await watching.answer();
  await hurrying.answer();
  expect(watching.waiting.wants.map(({ topicId }) => topicId).sort()).toEqual(['early', 'late']);
  expect(hurrying.waiting).toBeUndefined();
});

it('the long poll goes on without it if its short fetch is not answered', async () => {
  const { watching } = await withOneOpenedDuringTheLongPoll();
  await watching.answer();
  await vi.waitUntil(() => watching.waiting, { timeout: 10_000 });
  expect(watching.waiting.wants.map(({ topicId }) => topicId)).toEqual(['early']);
});

describe('with nine partitions behind, whose sinks have 9 MB to work off in a busy event loop', () => {
  const bytes = batchOf([{ key: null, value: Buffer.alloc(1_000_000), headers: [] }]);

  async function saturated() {
    const loop = { now: 0, idle: 0 };
    vi.spyOn(performance, 'now').mockImplementation(() => loop.now);
    vi.spyOn(performance, 'eventLoopUtilization').mockImplementation(() => loop);
    const [hurrying, readAhead] = [lane(), new ReadAhead()];
    const fetcher = new Fetcher({}, { watching: lane(), hurrying }, readAhead);
    onTestFinished(() => {
      fetcher.feeds.clear();
      vi.restoreAllMocks();
    });
    const open = async (topic) => {
      const host = { codecs, readAhead, wake: () => fetcher.wake() };
      const feed = new Feed(host, { topic, partition: 0 }, 0, { packed: () => feed.pause() });
      feed.locate(topic, 0);
      fetcher.feeds.add(feed);
      await nextTurn(fetcher.wake());
    };
    await Promise.all([...'abcdefghi'].map(open));
    await hurrying.answer({ bytes, stableEnd: 1000 });
    expect(hurrying.waiting).toBeUndefined();
    return { loop, hurrying, open, feeds: [...fetcher.feeds] };
  }

  it.each([
    ['the event loop has been idle', ({ loop }) => Object.assign(loop, { now: 20, idle: 5 })],
    ['the sinks have worked one of them off', ({ feeds }) => feeds[0].resume()],
    ['one of them has lain for a second', ({ feeds }) => Object.assign(feeds[0], { fetchedAt: -1000 })],
    [
      'they have waited for a second, while other bytes kept coming',
      ({ loop, feeds }) => {
        loop.now = 1000;
        for (const feed of feeds) feed.fetchedAt = 1000;
      },
    ],
  ])('they are fetched for again once %s', async (_, change) => {
    const rig = await saturated();
    change(rig);
    await vi.waitUntil(() => rig.hurrying.waiting, { timeout: 10_000 });
    expect(rig.hurrying.waiting.wants).toHaveLength(9);
  });

  it('one that had caught up does not wait for being crowded out of a response', async () => {
    const { hurrying, feeds } = await saturated();
    const [live] = feeds;
    const answer = { errorCode: 0, bytes: Buffer.alloc(0), aborted: [] };
    live.receive({ ...answer, stableEnd: 1 }, 0);
    live.receive({ ...answer, stableEnd: 2 }, RESPONSE_BYTES);
    await vi.waitUntil(() => hurrying.waiting, { timeout: 10_000 });
    expect(hurrying.waiting.wants.map(({ topicId }) => topicId)).toEqual([live.topic]);
  });

  it('a new partition does not wait', async () => {
    const { hurrying, open } = await saturated();
    await open('new');
    expect(hurrying.waiting.wants.map(({ topicId }) => topicId)).toEqual(['new']);
  });
});
