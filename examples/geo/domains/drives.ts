import TinyQueue from 'tinyqueue';
import { type Edge, type Node, nodes } from '../data/network.ts';

export interface Drive {
  readonly seconds: number;
  readonly metres: number;
  readonly edges: readonly Edge[];
}

/** The fastest drives from one node, by Dijkstra's algorithm. It searches only as far as it has been asked about. */
export class Drives {
  readonly #seconds = new Float64Array(nodes.length).fill(Number.POSITIVE_INFINITY);
  /** By node, the last edge of the fastest drive to it so far. */
  readonly #arrivals = new Array<Edge | undefined>(nodes.length);
  readonly #frontier = new TinyQueue<{ node: Node; seconds: number }>([], (a, b) => a.seconds - b.seconds);

  constructor(start: Node) {
    this.#seconds[start.id] = 0;
    this.#frontier.push({ node: start, seconds: 0 });
  }

  to(end: Node): Drive {
    while (this.#nextSeconds() < this.#secondsTo(end)) this.#step();
    const edges: Edge[] = [];
    for (let edge = this.#arrivals[end.id]; edge; edge = this.#arrivals[edge.from.id]) edges.push(edge);
    const metres = edges.reduce((sum, edge) => sum + edge.metres, 0);
    return { seconds: this.#secondsTo(end), metres, edges: edges.reverse() };
  }

  within(seconds: number): Node[] {
    while (this.#nextSeconds() <= seconds) this.#step();
    return nodes.filter((node) => this.#secondsTo(node) <= seconds);
  }

  #step(): void {
    const next = this.#frontier.pop();
    // A node is queued again whenever a faster way to it is found.
    if (!next || next.seconds > this.#secondsTo(next.node)) return;
    for (const edge of next.node.exits) {
      const seconds = next.seconds + edge.seconds;
      if (seconds >= this.#secondsTo(edge.to)) continue;
      this.#seconds[edge.to.id] = seconds;
      this.#arrivals[edge.to.id] = edge;
      this.#frontier.push({ node: edge.to, seconds });
    }
  }

  #nextSeconds(): number {
    return this.#frontier.peek()?.seconds ?? Number.POSITIVE_INFINITY;
  }

  #secondsTo(node: Node): number {
    return this.#seconds[node.id] as number;
  }
}
