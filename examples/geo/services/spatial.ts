import type { System } from 'millrace';
import { enrich } from '../domains/enrichment.ts';
import { locateInZones } from '../domains/geospatial.ts';
import type { Types } from '../millrace.gen.ts';

/** Each handler serves both the public topic and the internal one. */
export function define(system: System<Types>): void {
  system
    .service('spatial')
    .handle('geospatial.calculation.calculate', locateInZones)
    .handle('enrichment.geodata.enrich', enrich);
}
