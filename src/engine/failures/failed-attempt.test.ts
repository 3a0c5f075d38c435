import { expect, it } from 'vitest';
import { withRetryHeaders } from '../../envelope/retry-headers.ts';
import { withhold } from './failed-attempt.ts';

const place = { topic: 'in', partition: 0 };
const task = { place, source: {}, route: {}, envelope: {}, record: { offset: 7, timestamp: 1 } };

/** What replaces a letter that the broker finds too large, once the letter has been packed. */
function replacementOf(letter) {
  const fields = [letter.key, letter.value, ...letter.headers.flat()];
  const packed = { ...letter, size: fields.reduce((sum, field) => sum + 1 + (field?.length ?? 0), 0) };
  const result = { kind: 'dead-letter', task, outputs: [packed] };
  return withhold(result, new Set([packed]), { code: 'record-too-large' }, {})?.outputs[0];
}

it('a letter that is a little too large becomes a reference, and nothing replaces that', () => {
  const error = { code: 'internal-error', message: 'No.', detail: undefined };
  const headers = withRetryHeaders([], { origin: { ...place, offset: 7 }, group: 'g', attempts: 1, error });
  const reference = replacementOf({ topic: 'dead', key: 'k', value: 'x'.repeat(300), headers });
  expect(reference).toMatchObject({ topic: 'dead', key: null, value: null });
  expect(replacementOf(reference)).toBeUndefined();
});
