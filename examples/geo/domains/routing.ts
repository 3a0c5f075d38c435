import { snap } from '../data/network.ts';
import type {
  RoutingCalculationCalculate as Request,
  RoutingCalculationCalculated as Result,
} from '../millrace.gen.ts';
import { Drives } from './drives.ts';

export function route({ from, to }: Request): Result {
  const start = snap(from);
  const { seconds, metres, edges } = new Drives(start).to(snap(to));
  return {
    seconds: Math.round(seconds),
    metres: Math.round(metres),
    streets: edges.flatMap(({ street }) => street ?? []).filter((street, index, all) => street !== all[index - 1]),
    path: [start.position, ...edges.map((edge) => edge.to.position)],
  };
}
