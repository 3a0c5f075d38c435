import { Plane } from '../data/geometry.ts';
import { type Node, snap } from '../data/network.ts';
import type {
  Position,
  IsochroneCalculationCalculate as Request,
  IsochroneCalculationCalculatedV2 as Result,
} from '../millrace.gen.ts';
import { Drives } from './drives.ts';

const SECTORS = 72;
const SECTOR = (2 * Math.PI) / SECTORS;
const MARGIN_METRES = 20;

export function isochrone({ from, minutes }: Request): Result {
  const start = snap(from);
  const drives = new Drives(start);
  const bands = Array.from({ length: minutes }, (_, index) => {
    const reached = drives.within((index + 1) * 60);
    return { minutes: index + 1, roadKilometres: roadKilometres(reached), outline: outline(start, reached) };
  });
  return { bands };
}

function roadKilometres(reached: readonly Node[]): number {
  const isReached = new Set(reached);
  let metres = 0;
  for (const edge of reached.flatMap(({ exits }) => exits)) {
    const isTwoWay = edge.to.exits.some(({ to }) => to === edge.from);
    if (isReached.has(edge.to)) metres += isTwoWay ? edge.metres / 2 : edge.metres;
  }
  return Math.round(metres / 100) / 10;
}

/** Follows the farthest node in each direction. It holds every node reached, and may hold pockets that were not. */
function outline(start: Node, reached: readonly Node[]): Position[] {
  const plane = new Plane(start.position);
  const farthest = new Array<number>(SECTORS).fill(0);
  for (const { position } of reached) {
    const [east, north] = plane.offsetOf(position);
    const sector = (Math.floor(Math.atan2(north, east) / SECTOR) + SECTORS) % SECTORS;
    farthest[sector] = Math.max(farthest[sector] ?? 0, Math.hypot(east, north));
  }
  return farthest.map((reach, sector) => {
    // A corner stands between two sectors, far enough out that the straight edges clear both.
    const radius = Math.max(reach, farthest.at(sector - 1) ?? 0) / Math.cos(SECTOR / 2) + MARGIN_METRES;
    return plane.positionAt(radius * Math.cos(sector * SECTOR), radius * Math.sin(sector * SECTOR));
  });
}
