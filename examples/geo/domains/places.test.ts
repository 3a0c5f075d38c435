import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { metresBetween } from '../data/geometry.ts';
import { places } from '../data/places.ts';
import { enrich } from './enrichment.ts';
import { searchAround } from './geosearch.ts';
import { locateInZones } from './geospatial.ts';
import { suggest } from './geosuggest.ts';
import { quietHours } from './notification.ts';

const LONDON = { lat: 51.5074, lon: -0.1278 };
const PARIS = { lat: 48.8566, lon: 2.3522 };

test('London is 344 km from Paris', () => {
  expect(metresBetween(LONDON, PARIS) / 1000).toBeCloseTo(344, 0);
});

describe('geosearch', () => {
  test.each([
    ['Paris', PARIS, 30, 50_000],
    ['Fiji, across the date line', { lat: -17, lon: -179.9 }, 400, 0],
    ['Svalbard', { lat: 80, lon: 15 }, 1000, 0],
    ['the South Pacific', { lat: -48, lon: -123 }, 1000, 0],
  ])('finds what measuring every town finds, around %s', (_, near, kilometres, minPopulation) => {
    const measured = places
      .filter((place) => place.population >= minPopulation && metresBetween(near, place.position) <= kilometres * 1000)
      .sort((a, b) => metresBetween(near, a.position) - metresBetween(near, b.position));
    const { matches } = searchAround({ near, kilometres, minPopulation });
    expect(matches.map(({ place }) => place)).toEqual(measured.slice(0, 10));
  });
});

describe('geosuggest', () => {
  const names = (prefix) => suggest({ prefix, limit: 3 }).suggestions.map(({ name }) => name);

  test.each([
    ['stockh', 'Stockholm'],
    ['GOTEB', 'Göteborg'],
    [' sao p', 'São Paulo'],
    ['Go\u0308teb', 'Göteborg'],
  ])('completes "%s" to %s', (prefix, name) => {
    expect(names(prefix)[0]).toBe(name);
  });

  test('gives the largest matches, as a scan of every town does', () => {
    const scanned = places.filter(({ name }) => name.startsWith('New ')).sort((a, b) => b.population - a.population);
    expect(names('New Y')).toEqual(
      scanned
        .map(({ name }) => name)
        .filter((name) => name[4] === 'Y')
        .slice(0, 3),
    );
  });

  test('has nothing for a blank or an unknown prefix', () => {
    expect([...names(' '), ...names('qqq')]).toEqual([]);
  });
});

describe('enrichment', () => {
  test.each([
    [LONDON, 'GB', 'Europe/London', 'left'],
    [PARIS, 'FR', 'Europe/Paris', 'right'],
    [{ lat: 35.68, lon: 139.69 }, 'JP', 'Asia/Tokyo', 'left'],
    [{ lat: 22.28, lon: 114.17 }, 'HK', 'Asia/Hong_Kong', 'left'],
    [{ lat: 41.88, lon: -87.63 }, 'US', 'America/Chicago', 'right'],
  ])('knows %o', (position, code, timeZone, drivesOn) => {
    expect(enrich({ position })).toMatchObject({ timeZone, country: { code, drivesOn } });
  });

  test('finds no country in the Atlantic', () => {
    expect(enrich({ position: { lat: 30, lon: -45 } })).toEqual({ timeZone: 'Etc/GMT+3' });
  });
});

test('geospatial agrees with the rectangles that an L-shaped zone is made of', () => {
  const corners = [0, 0, 0, 4, 1, 4, 1, 1, 3, 1, 3, 0];
  const outline = [0, 2, 4, 6, 8, 10].map((at) => ({ lat: corners[at], lon: corners[at + 1] }));
  const quarter = fc.integer({ min: -4, max: 20 }).map((n) => n / 4);
  const agrees = fc.property(quarter, quarter, (lat, lon) => {
    const isInside = lat >= 0 && lon >= 0 && ((lat <= 1 && lon <= 4) || (lat <= 3 && lon <= 1));
    const { within } = locateInZones({ positions: [{ lat, lon }], zones: [{ name: 'L', outline }] });
    expect(within).toEqual([isInside ? ['L'] : []]);
  });
  fc.assert(agrees, { seed: 1, numRuns: 300 });
});

test.each([
  ['2025-01-15T20:59Z', '21:59', false],
  ['2025-01-15T21:00Z', '22:00', true],
  ['2025-01-15T23:00Z', '00:00', true],
  ['2025-01-15T05:00Z', '06:00', true],
  ['2025-07-15T05:00Z', '07:00', false],
])('a notification at %s finds Paris at %s', (now, localTime, silent) => {
  expect(quietHours(PARIS, new Date(now))).toEqual({ localTime, silent });
});
