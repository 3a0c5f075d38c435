import { Failure } from 'millrace';
import type { VrpSolutionSolve as Request, VrpSolutionSolved as Result } from '../millrace.gen.ts';
import { distanceMatrix } from './distance-matrix.ts';
import { route } from './routing.ts';
import { loadOf, planTours } from './savings.ts';

/** Tours with as little driving time as the heuristic finds, in as many vans as that takes. */
export async function planDeliveries(
  { depot, capacity, stops }: Omit<Request, 'forbiddenZones'>,
  signal?: AbortSignal,
): Promise<Result['tours']> {
  const tooLarge = stops.find(({ parcels }) => parcels > capacity);
  if (tooLarge) {
    throw new Failure('over-capacity', `${tooLarge.name} needs ${tooLarge.parcels} parcels. A van takes ${capacity}.`);
  }
  const positions = [depot, ...stops.map(({ position }) => position)];
  const { seconds } = await distanceMatrix({ origins: positions, destinations: positions }, signal);
  const problem = { costs: seconds, demands: [0, ...stops.map(({ parcels }) => parcels)], capacity };

  return planTours(problem).map((tour) => {
    const visits = tour.flatMap((number) => stops[number - 1] ?? []);
    const calls = [...visits.map(({ position }) => position), depot];
    const legs = calls.map((to, index) => route({ from: calls[index - 1] ?? depot, to }));
    return {
      stops: visits.map(({ name }) => name),
      parcels: loadOf(problem, tour),
      seconds: legs.reduce((sum, leg) => sum + leg.seconds, 0),
      metres: legs.reduce((sum, leg) => sum + leg.metres, 0),
      path: legs.flatMap(({ path }, index) => (index === 0 ? path : path.slice(1))),
    };
  });
}
