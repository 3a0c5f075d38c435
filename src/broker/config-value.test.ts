import { expect, test } from 'vitest';
import { sameConfigValue } from './config-value.ts';

test.each([
  ['0.50', '0.5', true],
  ['1', '1.0', true],
  ['0.0001', '1.0E-4', true],
  ['+007', '7', true],
  ['TRUE', 'true', true],
  ['delete, compact', 'compact,delete', true],
  ['9223372036854775806', '9223372036854775807', false],
  ['compact', 'compact,delete', false],
  ['', '0', false],
])('%j and %j are the same: %s', (declared, reported, same) => {
  expect(sameConfigValue(declared, reported)).toBe(same);
});
