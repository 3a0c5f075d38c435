import type { Path, Place, Problem } from '../problems.ts';
import { type Node, placeIn } from './tree.ts';

/** Collects what is wrong with one document, so that everything is said in one pass. */
export class Report {
  readonly problems: Problem[];
  readonly #root: Node;

  constructor(root: Node, problems: Problem[]) {
    this.#root = root;
    this.problems = problems;
  }

  error(path: Path, code: string, message: string, place?: Place): void {
    this.add('error', path, code, message, place);
  }

  warning(path: Path, code: string, message: string): void {
    this.add('warning', path, code, message);
  }

  add(
    severity: Problem['severity'],
    path: Path,
    code: string,
    message: string,
    place = placeIn(this.#root, path),
  ): void {
    // Without a line, the path is all that locates a problem.
    const located = place.line === undefined && path.length > 0 ? `${path.join('.')}: ${message}` : message;
    this.problems.push({ severity, code, message: located, ...place });
  }
}

/** A user's word inside a message: on one line, of bounded length. */
export function quoted(word: string | number): string {
  const text = String(word);
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
