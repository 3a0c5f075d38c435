import type { Contract } from './schema.ts';

/** Something wrong with the revision `major.revision` of a contract. */
export interface ContractProblem {
  readonly severity: 'error' | 'warning';
  readonly code: string;
  /** Whole sentences, ending with the way out. */
  readonly message: string;
  readonly major: number;
  readonly revision: number;
}

export interface ContractCheck {
  /** `validity` is quick enough for every load. `revisions` compares each pair, and skips invalid schemas. */
  readonly what: 'validity' | 'revisions';
  /** A break is an error on a public message and a warning on an internal one. */
  readonly isPublic: boolean;
}

export function checkContract(_contract: Contract, _check: ContractCheck): ContractProblem[] {
  return [];
}
