import { expect, it } from 'vitest';
import { TransactionRequests } from './transaction-requests.ts';

it.each([
  ['a cluster that has it', 2, 12, true],
  ['a cluster that has turned it off', 1, 12, false],
  ['a proxy that lacks its requests', 2, 11, false],
])('decides on transactions V2 for %s', (_, level, newest, isV2) => {
  const cluster = { featureLevel: () => level, supports: ({ version }) => version <= newest };
  expect(new TransactionRequests(cluster, undefined, {}).isV2).toBe(isV2);
});

it.each([
  ['ZooKeeper', 0, false],
  ['Kafka 3.6', 14, true],
  ['Kafka 3.7', 19, true],
  ['Kafka 3.8', 20, false],
])('knows whether a cluster with %s repeats markers', (_, level, repeats) => {
  const cluster = { featureLevel: (name) => (name === 'metadata.version' ? level : 0) };
  expect(new TransactionRequests(cluster, undefined, {}).repeatsMarkers).toBe(repeats);
});
