import type { System } from 'millrace';
import { planDeliveries } from '../domains/vrp.ts';
import type { Types } from '../millrace.gen.ts';

export function define(system: System<Types>): void {
  const solver = system.service('vrp-solver');

  solver.handle(
    'vrp.solution.solve',
    async ({ depot, capacity, stops, forbiddenZones: zones = [] }, ctx) => {
      const positions = stops.map(({ position }) => position);
      const { within } = await ctx.request('geospatial.calculation.calculate', { positions, zones });
      const zoneOf = (index: number): string | undefined => within[index]?.[0];
      const allowed = stops.filter((_, index) => zoneOf(index) === undefined);
      const skipped = stops.flatMap(({ name }, index) => {
        const zone = zoneOf(index);
        return zone === undefined ? [] : { stop: name, zone };
      });
      return { tours: await planDeliveries({ depot, capacity, stops: allowed }, ctx.signal), skipped };
    },
    { concurrency: 4 },
  );

  // An outcome is also an event. The line carries the correlation id of the request that it belongs to.
  solver.on('geospatial.calculation.calculated', ({ within }, ctx) => {
    const zones = [...new Set(within.flat())];
    if (zones.length > 0) ctx.log.info({ zones }, 'Deliveries were asked for in forbidden zones');
  });
}
