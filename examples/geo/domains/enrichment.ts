// Borders from country-coder (ISC). Time zones from tz-lookup, after timezone-boundary-builder (ODbL).
import timeZoneAt from '@photostructure/tz-lookup';
import { driveSide, feature } from '@rapideditor/country-coder';
import type { EnrichmentGeodataEnrich as Request, EnrichmentGeodataEnriched as Result } from '../millrace.gen.ts';

export function enrich({ position: { lat, lon } }: Request): Result {
  const timeZone = timeZoneAt(lat, lon);
  const found = feature([lon, lat], { level: 'territory', withProp: 'iso1A2' })?.properties;
  if (!found?.iso1A2) return { timeZone };
  const drivesOn = driveSide([lon, lat]) === 'left' ? 'left' : 'right';
  return { timeZone, country: { code: found.iso1A2, name: found.nameEn, drivesOn } };
}
