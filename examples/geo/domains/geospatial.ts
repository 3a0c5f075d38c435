import { booleanPointInPolygon } from '@turf/boolean-point-in-polygon';
import type {
  GeospatialCalculationCalculate as Request,
  GeospatialCalculationCalculated as Result,
} from '../millrace.gen.ts';

export function locateInZones({ positions, zones }: Request): Result {
  const polygons = zones.map(({ name, outline }) => {
    const ring = [...outline, ...outline.slice(0, 1)].map(({ lon, lat }) => [lon, lat]);
    return { name, polygon: { type: 'Polygon' as const, coordinates: [ring] } };
  });
  const within = positions.map(({ lon, lat }) =>
    polygons.filter(({ polygon }) => booleanPointInPolygon([lon, lat], polygon)).map(({ name }) => name),
  );
  return { within };
}
