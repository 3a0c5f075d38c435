import { around } from 'geokdbush';
import { Failure } from 'millrace';
import type { Position } from '../millrace.gen.ts';
import { indexOf, metresBetween } from './geometry.ts';
import { roads } from './roads.ts';

/** A point on a road. */
export interface Node {
  /** Its index in `nodes`. */
  readonly id: number;
  readonly position: Position;
  readonly exits: Edge[];
  readonly entries: Edge[];
}

/** A straight piece of road, in one direction. */
export interface Edge {
  readonly from: Node;
  readonly to: Node;
  readonly metres: number;
  readonly seconds: number;
  readonly street: string | undefined;
}

const CENTRAL_STATION = { lat: 57.7087, lon: 11.9733 };
const SNAP_KILOMETRES = 1;

export const nodes: readonly Node[] = joinRoads();
const index = indexOf(nodes.map(({ position }) => position));
const connected = connectedWith(nodes[around(index, CENTRAL_STATION.lon, CENTRAL_STATION.lat, 1)[0] ?? 0] as Node);

/** The nearest node from which every other answer of this function can be reached. */
export function snap({ lat, lon }: Position): Node {
  const [id] = around(index, lon, lat, 1, SNAP_KILOMETRES, (id) => connected.has(nodes[id] as Node));
  if (id !== undefined) return nodes[id] as Node;
  throw new Failure('off-the-map', `No road lies within 1 km of ${lat}, ${lon}. The map covers Gothenburg.`);
}

/** Roads meet where they share a position. */
function joinRoads(): Node[] {
  const byPosition = new Map<string, Node>();
  const nodeAt = (position: Position): Node => {
    const key = `${position.lat} ${position.lon}`;
    const node = byPosition.get(key) ?? { id: byPosition.size, position, exits: [], entries: [] };
    byPosition.set(key, node);
    return node;
  };
  for (const { name: street, path, isOneWay, kilometresPerHour } of roads) {
    const link = (from: Node, to: Node): void => {
      const metres = metresBetween(from.position, to.position);
      const edge = { from, to, metres, seconds: (metres * 3.6) / kilometresPerHour, street };
      from.exits.push(edge);
      to.entries.push(edge);
    };
    let previous: Node | undefined;
    for (const node of path.map(nodeAt)) {
      if (previous) link(previous, node);
      if (previous && !isOneWay) link(node, previous);
      previous = node;
    }
  }
  return [...byPosition.values()];
}

/** The nodes that a car can reach from `hub` and return from. The map's edge cuts some roads off. */
function connectedWith(hub: Node): Set<Node> {
  const reached = new Set([hub]);
  for (const node of reached) for (const { to } of node.exits) reached.add(to);
  const returning = new Set([hub]);
  for (const node of returning) for (const { from } of node.entries) if (reached.has(from)) returning.add(from);
  return returning;
}
