import timeZoneAt from '@photostructure/tz-lookup';
import type { Position } from '../millrace.gen.ts';

/** A notification makes no sound from 22:00 to 07:00 where its device is. */
export function quietHours({ lat, lon }: Position, now: Date): { localTime: string; silent: boolean } {
  const timeZone = timeZoneAt(lat, lon);
  const localTime = now.toLocaleTimeString('en-GB', { timeZone, hour: '2-digit', minute: '2-digit' });
  return { localTime, silent: localTime >= '22:00' || localTime < '07:00' };
}
