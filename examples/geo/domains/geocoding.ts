import { Failure } from 'millrace';
import { fold } from '../data/names.ts';
import { placesStartingWith } from '../data/places.ts';
import { type Road, roads } from '../data/roads.ts';
import type { GeocodingAddressProcessV2 as Request, GeocodingAddressProcessed as Result } from '../millrace.gen.ts';

/** A street is mapped in stretches. The one with the most points stands for it. */
const streets = new Map<string, Road>();
for (const road of roads.toSorted((a, b) => a.path.length - b.path.length)) {
  if (road.name) streets.set(fold(road.name), road);
}

/** Of several towns with the name, the largest is meant. */
export function geocode({ street, town, country }: Request): Omit<Result, 'timeZone'> {
  const place = [...placesStartingWith(town)].find(
    (place) => place.country === (country ?? place.country) && fold(place.name) === fold(town),
  );
  if (!place) throw new Failure('not-found', `No town is called "${town}"${country ? ` in ${country}` : ''}.`);
  if (!street) return { label: place.name, position: place.position, country: place.country };

  if (place.name !== 'Göteborg') throw new Failure('not-covered', 'Streets are known in Göteborg only.');
  const road = streets.get(fold(street));
  const position = road?.path[road.path.length >> 1];
  if (!position) throw new Failure('not-found', `Göteborg has no street "${street}".`);
  return { label: `${road.name}, ${place.name}`, position, country: place.country };
}

/** Takes `[street,] town[, country code]` apart. */
export function parseAddress(text: string): Request {
  const parts = text.split(',').flatMap((part) => part.trim() || []);
  const country = parts.length > 1 && /^[a-z]{2}$/i.test(parts.at(-1) ?? '') ? parts.pop()?.toUpperCase() : undefined;
  const town = parts.pop() ?? '';
  return { street: parts.join(', ') || undefined, town, country };
}
