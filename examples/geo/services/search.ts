import type { System } from 'millrace';
import { searchAround } from '../domains/geosearch.ts';
import { suggest } from '../domains/geosuggest.ts';
import type { Types } from '../millrace.gen.ts';

export function define(system: System<Types>): void {
  system
    .service('search')
    .handle('geosearch.query.process', searchAround)
    .handle('geosuggest.query.process', suggest, {
      downgrade: { v1: ({ suggestions }) => ({ suggestions: suggestions.map(({ name }) => name) }) },
    });
}
