import { expect, test } from 'vitest';
import { BrokerError } from '../../broker/errors.ts';
import { Transactions } from './transactions.ts';

const pending = new BrokerError('retry', 'transaction-pending', 'Not yet.');
const unknown = new BrokerError('unknown-outcome', 'outcome-unknown', 'No answer.', { cause: pending });
const unavailable = new BrokerError('retry', 'broker-unavailable', 'Down.');

test.each([
  { step: 'transact', error: pending, ids: ['id', 'id-2'] },
  { step: 'transact', error: unknown, ids: ['id', 'id-2'] },
  { step: 'open', error: pending, ids: ['id', 'id-2'] },
  { step: 'transact', error: pending, after: 5000, ids: ['id'] },
  { step: 'transact', error: unavailable, ids: ['id'] },
  { step: 'open', error: unavailable, ids: ['id', 'id'] },
  { step: 'transact', error: pending, isFixedId: true, ids: ['id'] },
  { step: 'transact', error: unknown, isFixedId: true, ids: ['id', 'id'] },
  { step: 'open', error: pending, isFixedId: true, ids: ['id', 'id'] },
])('case %#: after $error.code in $step, it takes the ids $ids', async ({ step, error, ids, ...rest }) => {
  const { after = 30_000, isFixedId = false } = rest;
  const taken = [];
  let now = 0;
  const failOnce = async (at) => {
    if (at !== step || now > 0) return;
    now += after;
    throw error;
  };
  const transactionalProducer = async ({ transactionalId }) => {
    taken.push(transactionalId);
    await failOnce('open');
    return { transact: () => failOnce('transact'), close: async () => {} };
  };
  const [broker, clock] = [{ transactionalProducer }, { now: () => now }];
  const transactions = new Transactions({ broker, clock, transactionalId: 'id', isFixedId });
  await expect(transactions.transact([], 0)).rejects.toBe(error);
  await transactions.transact([], 0);
  expect(taken).toEqual(ids);
});
