import { around } from 'geokdbush';
import { indexOf, metresBetween } from '../data/geometry.ts';
import { places } from '../data/places.ts';
import type { Place, GeosearchQueryProcess as Request, GeosearchQueryProcessed as Result } from '../millrace.gen.ts';

const index = indexOf(places.map(({ position }) => position));

export function searchAround({ near, kilometres, minPopulation = 0, limit = 10 }: Request): Result {
  const isLargeEnough = (id: number): boolean => (places[id] as Place).population >= minPopulation;
  const matches = around(index, near.lon, near.lat, limit, kilometres, isLargeEnough)
    .map((id) => places[id] as Place)
    .map((place) => ({ place, kilometres: Math.round(metresBetween(near, place.position) / 100) / 10 }));
  return { matches };
}
