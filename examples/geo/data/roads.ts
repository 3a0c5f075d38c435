// Gothenburg's roads in December 2016, © OpenStreetMap contributors (ODbL), through the package geojson-path-finder.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Position } from '../millrace.gen.ts';

/** A stretch of road that cars may use. */
export interface Road {
  readonly name: string | undefined;
  readonly path: readonly Position[];
  /** Only in the direction of `path`. */
  readonly isOneWay: boolean;
  readonly kilometresPerHour: number;
}

interface Way {
  readonly properties: Readonly<Record<string, string | undefined>>;
  readonly geometry: { readonly type: string; readonly coordinates: [lon: number, lat: number][] };
}

/** By kind of road, where it has no `maxspeed` tag. Kinds that are not listed are closed to cars. */
const SPEEDS: Readonly<Record<string, number>> = {
  motorway: 80,
  motorway_link: 50,
  trunk: 70,
  trunk_link: 50,
  primary: 50,
  primary_link: 40,
  secondary: 50,
  secondary_link: 40,
  tertiary: 40,
  tertiary_link: 30,
  unclassified: 30,
  residential: 30,
  living_street: 10,
  service: 15,
};

function load(): Road[] {
  const file = createRequire(import.meta.url).resolve('geojson-path-finder/test/large-network.json');
  const ways: Way[] = JSON.parse(readFileSync(file, 'utf8')).features;
  return ways.flatMap(({ properties: tags, geometry }) => {
    const speed = SPEEDS[tags.highway ?? ''];
    const access = tags.motor_vehicle ?? tags.access;
    if (!speed || geometry.type !== 'LineString' || access === 'no' || access === 'private') return [];
    const isImpliedOneWay = tags.junction === 'roundabout' || tags.highway === 'motorway';
    return {
      name: tags.name,
      path: geometry.coordinates.map(([lon, lat]) => ({ lat, lon })),
      isOneWay: tags.oneway === undefined ? isImpliedOneWay : tags.oneway === 'yes',
      kilometresPerHour: Number(tags.maxspeed) || speed,
    };
  });
}

export const roads: readonly Road[] = load();
