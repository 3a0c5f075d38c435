import { MillraceError } from '../core/errors.ts';
import type { Desired } from './desired.ts';
import { diffAcls, overreach } from './diff-acls.ts';
import { diffTopics } from './diff-topics.ts';
import { type Findings, noFindings, type Part, type Plan, type Scope } from './plan.ts';
import { fingerprintOf, type Snapshot } from './snapshot.ts';

export function scopeOf(desired: Desired, parts: readonly Part[]): Scope {
  const configKeys = new Set(desired.topics.flatMap((topic) => Object.keys(topic.config)));
  return { prefix: desired.prefix, outside: desired.outside, configKeys: [...configKeys].sort(), parts };
}

/** The plan that takes a cluster from the snapshot to what is desired. A pure function. */
export function diff(desired: Desired, snapshot: Snapshot, scope: Scope, { prune }: { prune: boolean }): Plan {
  const parts = [
    scope.parts.includes('topics') ? diffTopics(desired, snapshot) : noFindings(),
    scope.parts.includes('acls') ? aclFindings(desired, snapshot, scope) : noFindings(),
  ];
  const leftOver = prune ? [] : parts.flatMap(({ prunable }) => prunable);
  const wanted = new Set([...desired.topics.map((topic) => topic.name), ...desired.reserved]);
  return {
    env: desired.env,
    clusterId: snapshot.cluster.id,
    scope,
    fingerprint: fingerprintOf(snapshot, scope),
    changes: parts.flatMap(({ changes, prunable }) => (prune ? [...changes, ...prunable] : changes)),
    blocked: parts.flatMap(({ blocked }) => blocked),
    prunable: leftOver,
    staleTopics: [...snapshot.topics.keys()]
      .filter((name) => name.startsWith(scope.prefix) && !wanted.has(name))
      .sort(),
    notes: [...parts.flatMap(({ notes }) => notes), ...overreach(desired, leftOver)],
  };
}

function aclFindings(desired: Desired, { acls }: Snapshot, scope: Scope): Findings {
  if (acls) return diffAcls(desired, acls);
  const problem = 'This cluster has no authorizer: it keeps no ACLs, and every client may do everything.';
  if (!scope.parts.includes('topics')) {
    throw new MillraceError('no-authorizer', problem, { next: 'Set authorizer.class.name on its brokers.' });
  }
  const message = `${problem} The catalog's ${desired.acls.length} ACLs are left out.`;
  return { ...noFindings(), notes: [{ code: 'no-authorizer', message }] };
}
