import { expect, test } from 'vitest';
import { BrokerError } from '../../broker/errors.ts';
import { VirtualClock } from '../../testing/virtual-clock.ts';
import { Transactions } from './transactions.ts';

const pending = new BrokerError('retry', 'transaction-pending', 'Not yet.');
const unknown = new BrokerError('unknown-outcome', 'outcome-unknown', 'No answer.', { cause: pending });
const unavailable = new BrokerError('retry', 'broker-unavailable', 'Down.');

test.each([
  ['a transaction', pending, false, ['id', 'id-2']],
  ['a transaction', unknown, false, ['id', 'id-2']],
  ['a new producer', pending, false, ['id', 'id-2']],
  ['a transaction', unavailable, false, ['id']],
  ['a new producer', unavailable, false, ['id', 'id']],
  ['a transaction', pending, true, ['id']],
  ['a transaction', unknown, true, ['id', 'id']],
  ['a new producer', pending, true, ['id', 'id']],
])('when %s fails with %s, and the id is fixed: %s, it takes the ids %j', async (step, error, isFixedId, expected) => {
  const [ids, faults] = [[], new Map([[step, error]])];
  const failOnce = async (at) => {
    if (faults.delete(at)) throw error;
  };
  const transactionalProducer = async ({ transactionalId }) => {
    ids.push(transactionalId);
    await failOnce('a new producer');
    return { transact: () => failOnce('a transaction'), close: async () => {} };
  };
  const transactions = new Transactions({
    ...{ broker: { transactionalProducer }, clock: new VirtualClock(0) },
    ...{ transactionalId: 'id', isFixedId },
  });
  await expect(transactions.transact([], 0)).rejects.toBe(error);
  await transactions.transact([], 0);
  expect(ids).toEqual(expected);
});
