import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { codecs } from '../../../test/support/kafka/batch.fixture.ts';
import * as clock from '../../core/clock.ts';
import { deferred } from '../../core/deferred.ts';
import { decodeBatch } from '../batch/decoder.ts';
import * as at from '../batch/layout.ts';
import { KafkaError } from '../error-codes.ts';
import { Sender } from './sender.ts';

vi.spyOn(clock, 'sleep').mockResolvedValue();

const CODES = { notLeader: 6, timedOut: 7, tooLarge: 10, outOfOrder: 45, invalid: 87 };
const LIMIT = 400;

/** Changes no byte. Each batch takes the next of `delays`, in turns of the event loop, or none. */
function slowCodec(delays) {
  const later = async (data, turns) => (turns === 0 ? data : later(await turn(data), turns - 1));
  return {
    id: 7,
    compress: (data) => (delays.length > 0 ? later(data, delays.shift()) : data),
    decompress: (data) => data,
  };
}

/** One partition as a broker keeps it: it knows each producer's last five batches, and takes any first one. */
class Partition {
  values = [];
  outOfOrder = 0;
  #producers = new Map();

  append(batch) {
    const values = decodeBatch(batch, 0, { ...codecs, slow: slowCodec([]) }).records.map((record) =>
      String(record.unpack().value),
    );
    if (batch.length > LIMIT) return CODES.tooLarge;
    if (values.some((value) => value.endsWith('!'))) return CODES.invalid;
    const [id, from] = [at.readInt64(batch, at.PRODUCER_ID), batch.readInt32BE(at.BASE_SEQUENCE)];
    const [known, to] = [this.#producers.get(id) ?? [], from + values.length];
    if (known.some((seen) => seen.from === from && seen.to === to)) return 0;
    if (known.length > 0 && known.at(-1).to !== from) {
      this.outOfOrder++;
      return CODES.outOfOrder;
    }
    this.#producers.set(id, [...known.slice(-4), { from, to }]);
    this.values.push(...values);
    return 0;
  }
}

/** A connection on which each request meets the next of `fates`. A lost one takes those behind it along. */
function channelTo(partitions, fates) {
  let [queue, connection] = [Promise.resolve(), 0];
  const channel = { unanswered: 0, signal: new AbortController().signal };
  channel.send = (_node, _api, _id, _timeout, [{ name, partitions: batches }]) => {
    const sentOn = connection;
    const answer = queue.then(turn).then(() => {
      const fate = fates.shift() ?? 'answered';
      const partitionResponses = batches.map(({ partition, bytes }) => {
        const code = fate === 'lost' || fate === 'refused' ? CODES.notLeader : partitions[partition].append(bytes);
        return { index: partition, errorCode: code === 0 && fate === 'slow' ? CODES.timedOut : code };
      });
      if (sentOn === connection && (fate === 'lost' || fate === 'reply lost')) connection++;
      if (sentOn === connection) return { responses: [{ name, partitionResponses }] };
      channel.unanswered++;
      throw new KafkaError('retry', 'broker-unreachable', 'No answer.', { again: 'later' });
    });
    queue = answer.catch(() => {});
    return answer;
  };
  return channel;
}

async function sendAll(records, fates, delays) {
  const [partitions, outcomes, done] = [[new Partition(), new Partition()], new Map(), deferred()];
  let ids = 0n;
  const sender = new Sender({
    metadata: { leader: () => ({ node: { nodeId: 1 } }), refresh: async () => {}, whyLeaderless: () => {} },
    channel: channelTo(partitions, [...fates]),
    epoch: { producerId: ids, producerEpoch: 0 },
    patience: 60_000,
    renew: async () => ({ producerId: ++ids, producerEpoch: 0 }),
    settled(some, error) {
      for (const record of some)
        outcomes.set(record, outcomes.has(record) ? 'settled twice' : (error?.remedy ?? 'stored'));
      if (outcomes.size === records.length) done.resolve();
    },
  });
  const destination = { topic: 't', codec: slowCodec([...delays]), batchBytes: 600 };
  for (const [index, record] of records.entries()) {
    sender.add(destination, record.partition, [record]);
    if (index % 10 === 9) await turn(sender.pump());
  }
  sender.pump();
  await done.promise;
  return { partitions, outcomes };
}

const recordsWith = (endings) =>
  fc
    .array(fc.tuple(fc.nat(1), endings), { minLength: 1, maxLength: 80, size: 'max' })
    .map((all) => all.map(([partition, ending], i) => ({ partition, key: null, value: `${i}${ending}`, headers: [] })));
const good = fc.nat(120).map((length) => '.'.repeat(length));
const mixed = fc.oneof({ arbitrary: good, weight: 8 }, fc.constantFrom('!', '.'.repeat(LIMIT)));
const anyFates = fc.array(fc.constantFrom('answered', 'answered', 'lost', 'reply lost', 'refused', 'slow'), {
  maxLength: 30,
  size: 'max',
});
const anyDelays = fc.array(fc.nat(6), { maxLength: 30, size: 'max' });
const isBad = ({ value }) => value.endsWith('!') || value.length > LIMIT;
const seeded = { seed: 98, numRuns: 300, endOnFailure: true };

it('refuses exactly the faulty records, and stores the others in order', async () => {
  const check = async (records, delays) => {
    const { partitions, outcomes } = await sendAll(records, [], delays);
    expect(records.map((record) => outcomes.get(record))).toEqual(
      records.map((one) => (isBad(one) ? 'withhold' : 'stored')),
    );
    for (const [number, { values }] of partitions.entries()) {
      expect(values).toEqual(
        records.filter((one) => one.partition === number && !isBad(one)).map(({ value }) => value),
      );
    }
  };
  await fc.assert(fc.asyncProperty(recordsWith(mixed), anyDelays, check), seeded);
});

it('sends batches in their order when later ones are compressed first', async () => {
  const records = Array.from({ length: 12 }, (_, i) => ({
    partition: 0,
    key: null,
    value: `${i}`.padEnd(280),
    headers: [],
  }));
  const { partitions } = await sendAll(records, [], [0, 20, 15, 10, 5]);
  expect([partitions[0].values, partitions[0].outOfOrder]).toEqual([records.map(({ value }) => value), 0]);
});

it('stores nothing twice or out of order, and tells no caller anything untrue, whatever is lost', async () => {
  const check = async (records, fates, delays) => {
    const { partitions, outcomes } = await sendAll(records, fates, delays);
    for (const [number, { values }] of partitions.entries()) {
      const own = records.filter(({ partition }) => partition === number);
      expect(values).toEqual(own.map(({ value }) => value).filter((value) => values.includes(value)));
      for (const record of own) {
        const truth = values.includes(record.value) ? 'stored' : isBad(record) && 'withhold';
        expect([truth, 'unknown-outcome']).toContain(outcomes.get(record));
      }
    }
  };
  await fc.assert(fc.asyncProperty(recordsWith(mixed), anyFates, anyDelays, check), seeded);
});
