import { describe, expect, test } from 'vitest';
import { metresBetween } from '../data/geometry.ts';
import { nodes, snap } from '../data/network.ts';
import { roads } from '../data/roads.ts';
import { DELIVERIES, LANDMARKS } from '../tour/landmarks.ts';
import { distanceMatrix } from './distance-matrix.ts';
import { locateInZones } from './geospatial.ts';
import { isochrone } from './isochrone.ts';
import { route } from './routing.ts';
import { planTours } from './savings.ts';
import { planDeliveries } from './vrp.ts';

const STATION = LANDMARKS['Central Station'];
const EVERYWHERE = Object.values(LANDMARKS);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Bellman and Ford's way: try every edge until none is a short cut. */
function secondsFrom(position) {
  const seconds = nodes.map(() => Number.POSITIVE_INFINITY);
  seconds[snap(position).id] = 0;
  for (let changed = new Set([snap(position)]); changed.size > 0; ) {
    const edges = [...changed].flatMap(({ exits }) => exits);
    changed = new Set();
    for (const edge of edges) {
      if (seconds[edge.from.id] + edge.seconds >= seconds[edge.to.id]) continue;
      seconds[edge.to.id] = seconds[edge.from.id] + edge.seconds;
      changed.add(edge.to);
    }
  }
  return seconds;
}
const fromStation = secondsFrom(STATION);

describe('routing', () => {
  test('routes and the matrix take as long as brute force says', async () => {
    const expected = EVERYWHERE.map((to) => Math.round(fromStation[snap(to).id]));
    const routes = EVERYWHERE.map((to) => route({ from: STATION, to }));
    expect(routes.map(({ seconds }) => seconds)).toEqual(expected);
    expect(await distanceMatrix({ origins: [STATION], destinations: EVERYWHERE })).toEqual({
      seconds: [expected],
      metres: [routes.map(({ metres }) => metres)],
    });
  });

  test('a route runs along roads, never against a one-way street, and is as long as it says', () => {
    const step = (a, b) => `${a.lat} ${a.lon} ${b.lat} ${b.lon}`;
    const pairs = (path) => path.slice(1).map((to, index) => [path[index], to]);
    const legal = new Set(
      roads.flatMap(({ path, isOneWay }) =>
        pairs(path).flatMap(([a, b]) => (isOneWay ? step(a, b) : [step(a, b), step(b, a)])),
      ),
    );
    for (const from of EVERYWHERE.slice(1)) {
      const { path, metres } = route({ from, to: STATION });
      expect(pairs(path).filter(([a, b]) => !legal.has(step(a, b)))).toEqual([]);
      expect(metres).toBe(Math.round(sum(pairs(path).map(([a, b]) => metresBetween(a, b)))));
      expect(metresBetween(from, path[0])).toBeLessThan(200);
    }
  });

  test('from Eriksberg to Mariaplan, a car crosses the river by the Älvsborg bridge', () => {
    expect(route({ from: LANDMARKS.Eriksberg, to: LANDMARKS.Mariaplan }).streets).toContain('Älvsborgsbron');
  });

  test('Stockholm is off the map', () => {
    const ride = () => route({ from: STATION, to: { lat: 59.33, lon: 18.07 } });
    expect(ride).toThrow(expect.objectContaining({ code: 'off-the-map' }));
  });
});

test('each band of an isochrone holds all that brute force reaches, and goes little farther', () => {
  const { bands } = isochrone({ from: STATION, minutes: 3 });
  expect(bands.map(({ minutes }) => minutes)).toEqual([1, 2, 3]);
  const farthest = (positions) => Math.max(...positions.map((one) => metresBetween(snap(STATION).position, one)));
  for (const { minutes, outline } of bands) {
    const positions = nodes.filter(({ id }) => fromStation[id] <= minutes * 60).map(({ position }) => position);
    const { within } = locateInZones({ positions, zones: [{ name: 'band', outline }] });
    expect(within.flat()).toHaveLength(positions.length);
    expect(farthest(outline)).toBeLessThan(farthest(positions) + 30);
  }
});

describe('vehicle routing', () => {
  /** Tries every order of the stops, with every choice of when to return to the depot. */
  function cheapest(problem, at, load, left) {
    const { costs, demands, capacity } = problem;
    if (left.length === 0) return costs[at][0];
    const onwards = left
      .filter((stop) => load + demands[stop] <= capacity)
      .map(
        (stop) =>
          costs[at][stop] +
          cheapest(
            problem,
            stop,
            load + demands[stop],
            left.filter((s) => s !== stop),
          ),
      );
    return Math.min(...onwards, at === 0 ? Number.POSITIVE_INFINITY : costs[at][0] + cheapest(problem, 0, 0, left));
  }

  test.each([
    [0, 8],
    [3, 12],
    [6, 100],
  ])('seven stops from number %i, in vans of %i, come within a tenth of the best plan', async (first, capacity) => {
    const stops = DELIVERIES.stops.slice(first, first + 7);
    const tours = await planDeliveries({ depot: STATION, capacity, stops });

    expect(tours.flatMap((tour) => tour.stops).sort()).toEqual(stops.map(({ name }) => name).sort());
    for (const { path, parcels, stops: names } of tours) {
      expect(parcels).toBe(sum(stops.filter(({ name }) => names.includes(name)).map((stop) => stop.parcels)));
      expect(parcels).toBeLessThanOrEqual(capacity);
      expect([path[0], path.at(-1)]).toEqual([snap(STATION).position, snap(STATION).position]);
    }
    const positions = [STATION, ...stops.map(({ position }) => position)];
    const { seconds: costs } = await distanceMatrix({ origins: positions, destinations: positions });
    const demands = [0, ...stops.map(({ parcels }) => parcels)];
    const best = cheapest({ costs, demands, capacity }, 0, 0, [1, 2, 3, 4, 5, 6, 7]);
    const planned = sum(tours.map(({ seconds }) => seconds));
    expect(planned).toBeGreaterThanOrEqual(best);
    expect(planned).toBeLessThanOrEqual(best * 1.1);
  });

  test('on a one-way ring, the van follows the ring', () => {
    const costs = [0, 1, 2, 3].map((from) => [0, 1, 2, 3].map((to) => (from - to + 4) % 4));
    expect(planTours({ costs, demands: [0, 1, 1, 1], capacity: 3 })).toEqual([[3, 2, 1]]);
  });

  test('no stops need no van, and a stop that fits in none is refused', async () => {
    expect(await planDeliveries({ ...DELIVERIES, stops: [] })).toEqual([]);
    await expect(planDeliveries({ ...DELIVERIES, capacity: 3 })).rejects.toMatchObject({ code: 'over-capacity' });
  });
});
