import { placesStartingWith } from '../data/places.ts';
import type {
  Place,
  GeosuggestQueryProcess as Request,
  GeosuggestQueryProcessedV2 as Result,
} from '../millrace.gen.ts';

export function suggest({ prefix, limit = 5 }: Request): Result {
  const suggestions: Place[] = [];
  for (const place of placesStartingWith(prefix)) {
    if (suggestions.push(place) === limit) break;
  }
  return { suggestions };
}
