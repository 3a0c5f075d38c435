import type { ServiceEntry } from '../catalog/model.ts';
import { MillraceError } from '../core/errors.ts';
import { type Platform, randomInstance } from './platform.ts';

/** The last part of this replica's transactional ids. */
export function instanceOf({ isLenient }: Platform, { name, instances }: ServiceEntry, option?: number): string {
  if (instances === undefined) return randomInstance();
  const given = String(option ?? process.env.MILLRACE_INSTANCE ?? '').trim();
  if (given === '' && (instances === 1 || isLenient)) return '0';
  if (/^\d+$/.test(given) && Number(given) < instances) return String(Number(given));
  const found = given === '' ? 'this one has no number' : `this one says it is "${given}"`;
  throw new MillraceError('invalid-instance', `The service ${name} has ${instances} instances, and ${found}.`, {
    next: `Set MILLRACE_INSTANCE, or the option "instance", to a number from 0 to ${instances - 1} that no other replica has.`,
  });
}
