import { distance } from 'geokdbush';
import KDBush from 'kdbush';
import type { Position } from '../millrace.gen.ts';

/** Along the great circle. */
export function metresBetween(a: Position, b: Position): number {
  return distance(a.lon, a.lat, b.lon, b.lat) * 1000;
}

/** A spatial index whose items are the indexes of `positions`. */
export function indexOf(positions: readonly Position[]): KDBush {
  const index = new KDBush(positions.length);
  for (const { lon, lat } of positions) index.add(lon, lat);
  return index.finish();
}

const METRES_PER_DEGREE = 111_195;

/** A flat view of the ground around `origin`, in metres to the east and north. It is true enough across a city. */
export class Plane {
  readonly #origin: Position;
  readonly #metresPerDegreeEast: number;

  constructor(origin: Position) {
    this.#origin = origin;
    this.#metresPerDegreeEast = METRES_PER_DEGREE * Math.cos((origin.lat * Math.PI) / 180);
  }

  offsetOf({ lat, lon }: Position): [east: number, north: number] {
    return [(lon - this.#origin.lon) * this.#metresPerDegreeEast, (lat - this.#origin.lat) * METRES_PER_DEGREE];
  }

  positionAt(east: number, north: number): Position {
    const lat = this.#origin.lat + north / METRES_PER_DEGREE;
    const lon = this.#origin.lon + east / this.#metresPerDegreeEast;
    return { lat: Number(lat.toFixed(6)), lon: Number(lon.toFixed(6)) };
  }
}
