import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decodeAssignment, decodeSubscription, encodeAssignment, encodeSubscription } from './consumer-protocol.ts';

const topic = fc.stringMatching(/^[\w.-]{1,20}$/);
const partitions = fc
  .uniqueArray(fc.tuple(topic, fc.array(fc.nat())), { selector: ([name]) => name })
  .map((topics) => topics.flatMap(([name, numbers]) => numbers.map((partition) => ({ topic: name, partition }))));

it('gives back the subscription and the assignment that it was given', () => {
  const topics = fc.array(fc.record({ topic, bundle: fc.string({ unit: 'grapheme' }) }));
  const subscriptions = fc.record({ topics, owned: partitions, generationId: fc.integer({ min: -1 }) });
  const check = (subscription) => {
    expect(decodeSubscription('m', encodeSubscription(subscription))).toEqual({ memberId: 'm', ...subscription });
    expect(decodeAssignment(encodeAssignment(subscription.owned))).toEqual(subscription.owned);
  };
  fc.assert(fc.property(subscriptions, check), { seed: 429 });
});
