import { setImmediate as nextTurn } from 'node:timers/promises';
import { snap } from '../data/network.ts';
import type { DistancematrixJobSolve as Request, DistancematrixJobSolved as Result } from '../millrace.gen.ts';
import { Drives } from './drives.ts';

export async function distanceMatrix(request: Request, signal?: AbortSignal): Promise<Result> {
  const ends = request.destinations.map(snap);
  const matrix: Result = { seconds: [], metres: [] };
  for (const start of request.origins.map(snap)) {
    const drives = new Drives(start);
    const row = ends.map((end) => drives.to(end));
    matrix.seconds.push(row.map(({ seconds }) => Math.round(seconds)));
    matrix.metres.push(row.map(({ metres }) => Math.round(metres)));
    // Long work must let the event loop turn: heartbeats and other clients' commands need it too.
    await nextTurn(undefined, { signal });
  }
  return matrix;
}
