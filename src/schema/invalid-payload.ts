import { MillraceError } from '../core/errors.ts';
import { escapePointer } from './keywords.ts';

/** A payload that cannot be written or read as its schema says. Its message never quotes a value. */
export class InvalidPayload extends MillraceError {
  override readonly name: string = 'InvalidPayload';
  /** JSON Pointer to the failing part of the payload; empty for the whole. */
  readonly instancePath: string;
  /** Pointer to the part of the schema that refused it, such as `#/properties/text/type`. */
  readonly schemaPath: string;

  constructor(subject: string, { instancePath, problem, schemaPath }: Fault) {
    super('invalid-payload', `Invalid ${subject}: ${shorten(instancePath) || 'the payload'} ${problem}.`);
    this.instancePath = instancePath;
    this.schemaPath = schemaPath;
  }
}

/**
 * What a codec throws from deep inside a value. Each level adds its step on the way out, so a valid payload pays
 * nothing for paths. It is no `Error`, because codecs also throw it to try the next branch of a union.
 */
export class Fault {
  /** Continues a sentence that starts with the path: "must be a string". */
  readonly problem: string;
  readonly schemaPath: string;
  instancePath: string;

  constructor(problem: string, schemaPath = '#', instancePath = '') {
    this.problem = problem;
    this.schemaPath = schemaPath;
    this.instancePath = instancePath;
  }
}

/** `thrown`, with its path now starting at the container of `step`. */
export function within(step: string | number, thrown: unknown): unknown {
  if (thrown instanceof Fault) thrown.instancePath = `/${escapePointer(String(step))}${thrown.instancePath}`;
  return thrown;
}

export function shorten(text: string, length = 200): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
