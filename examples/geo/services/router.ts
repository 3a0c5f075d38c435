import type { System } from 'millrace';
import { distanceMatrix } from '../domains/distance-matrix.ts';
import { isochrone } from '../domains/isochrone.ts';
import { route } from '../domains/routing.ts';
import type { Types } from '../millrace.gen.ts';

export function define(system: System<Types>): void {
  system
    .service('router')
    .handle('routing.calculation.calculate', route)
    .handle('isochrone.calculation.calculate', isochrone, {
      downgrade: { v1: ({ bands }) => ({ outline: bands.at(-1)?.outline ?? [] }) },
    })
    .handle('distancematrix.job.solve', (job, ctx) => distanceMatrix(job, ctx.signal), { concurrency: 4 });
}
