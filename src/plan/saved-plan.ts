import { createHash } from 'node:crypto';
import { MillraceError } from '../core/errors.ts';
import type { Plan } from './plan.ts';

const FORMAT = 'millrace-plan';
const VERSION = 1;

/** The digest shows up a damaged or hand-edited file. It is no signature: whoever can write the file can renew it. */
const digestOf = (plan: unknown): string => createHash('sha256').update(JSON.stringify(plan)).digest('hex');

export function serializePlan(plan: Plan): string {
  return `${JSON.stringify({ format: FORMAT, version: VERSION, digest: digestOf(plan), plan }, null, 2)}\n`;
}

export function parsePlan(text: string, file: string): Plan {
  const invalid = (problem: string, cause?: unknown): MillraceError =>
    new MillraceError('plan-invalid', `${file} ${problem}.`, {
      next: 'Save one with millrace plan --out FILE.',
      cause,
    });
  let saved: { format?: unknown; version?: unknown; digest?: unknown; plan?: unknown } | null;
  try {
    saved = JSON.parse(text);
  } catch (error) {
    throw invalid('is not a saved plan, or is cut short: it is not JSON in UTF-8', error);
  }
  if (saved?.format !== FORMAT) throw invalid('is not a saved plan');
  if (saved.version !== VERSION) {
    const problem = `${file} has format version ${JSON.stringify(saved.version)}, and this millrace reads ${VERSION}.`;
    throw new MillraceError('plan-version', problem, { next: 'Plan and apply with the same version of millrace.' });
  }
  if (!saved.plan || saved.digest !== digestOf(saved.plan)) throw invalid('was edited or damaged after it was saved');
  return saved.plan as Plan;
}
