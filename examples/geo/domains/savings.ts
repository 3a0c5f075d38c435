/** Stops are numbered from 1, and 0 is the depot. */
export interface Problem {
  /** From row to column. One-way streets make it differ by direction. */
  readonly costs: readonly (readonly number[])[];
  readonly demands: readonly number[];
  readonly capacity: number;
}

/** Tours that visit every stop once within the capacity: Clarke and Wright's savings, then 2-opt. A heuristic. */
export function planTours(problem: Problem): number[][] {
  return joinBySavings(problem).map((tour) => untangle(problem, tour));
}

/** From the depot and back to it. */
function costOf({ costs }: Problem, tour: readonly number[]): number {
  return [...tour, 0].reduce((sum, stop, index) => sum + (costs[tour[index - 1] ?? 0]?.[stop] ?? 0), 0);
}

export function loadOf({ demands }: Problem, tour: readonly number[]): number {
  return tour.reduce((sum, stop) => sum + (demands[stop] ?? 0), 0);
}

/** Starts with a tour for each stop, and joins first those whose joining saves most. */
function joinBySavings(problem: Problem): number[][] {
  const stops = [...problem.demands.keys()].slice(1);
  const joins = stops
    .flatMap((last) => stops.map((first) => ({ last, first })))
    .map(({ last, first }) => {
      const saving = costOf(problem, [last]) + costOf(problem, [first]) - costOf(problem, [last, first]);
      return { last, first, saving };
    })
    .sort((a, b) => b.saving - a.saving);
  let tours = stops.map((stop) => [stop]);
  for (const { last, first } of joins) {
    const before = tours.find((tour) => tour.at(-1) === last);
    const after = tours.find((tour) => tour[0] === first);
    if (!before || !after || before === after) continue;
    const joined = [...before, ...after];
    if (loadOf(problem, joined) > problem.capacity) continue;
    tours = [...tours.filter((tour) => tour !== before && tour !== after), joined];
  }
  return tours;
}

/** Reverses stretches of the tour for as long as that makes it cheaper. */
function untangle(problem: Problem, tour: number[]): number[] {
  const cost = costOf(problem, tour);
  for (let from = 0; from < tour.length; from++) {
    for (let to = from + 2; to <= tour.length; to++) {
      const changed = [...tour.slice(0, from), ...tour.slice(from, to).reverse(), ...tour.slice(to)];
      if (costOf(problem, changed) < cost) return untangle(problem, changed);
    }
  }
  return tour;
}
