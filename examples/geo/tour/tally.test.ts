import { expect, test } from 'vitest';
import { count } from './tally.ts';

const counted = (commands, answers) =>
  count(
    [...commands].map((messageId) => ({ messageId })),
    [...answers].map((causationId) => ({ causationId })),
  );

test('a command that is sent twice and answered once is in order', () => {
  expect(counted('aab', 'ba')).toEqual({ sent: 2, resent: 1, answered: 2, lost: 0, duplicated: 0 });
});

test('a duplicate does not make up for a loss', () => {
  expect(counted('ab', 'aa')).toEqual({ sent: 2, resent: 0, answered: 1, lost: 1, duplicated: 1 });
});

test("an answer to another run's command is not counted", () => {
  expect(counted('a', 'z')).toEqual({ sent: 1, resent: 0, answered: 0, lost: 1, duplicated: 0 });
});
