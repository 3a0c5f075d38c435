import { listOf } from '../../core/spelling.ts';

export interface Finding {
  /** An error breaks a guarantee or stops work now. A warning would, after one more failure. */
  readonly severity: 'error' | 'warning';
  readonly code: string;
  readonly message: string;
  readonly next: string;
}

export function error(code: string, message: string, next: string): Finding {
  return { severity: 'error', code, message, next };
}

export function warning(code: string, message: string, next: string): Finding {
  return { severity: 'warning', code, message, next };
}

/** One finding for all the names that have a fault, so that a thousand topics do not make a thousand lines. */
export function forAny(names: readonly string[], finding: (listed: string) => Finding): Finding[] {
  return names.length > 0 ? [finding(listOf(names, 'and', 4))] : [];
}
