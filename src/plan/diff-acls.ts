import type { AclBinding } from '../broker/admin.ts';
import { groupBy } from '../core/group-by.ts';
import { aclKey } from './acl-key.ts';
import { describeAcl } from './describe-change.ts';
import type { Desired } from './desired.ts';
import { type Change, type Findings, type Note, noFindings, ofKind } from './plan.ts';

/** The resources whose names a prefix can own. Others, such as the cluster itself, belong to no system. */
const NAMED_RESOURCES = ['TOPIC', 'GROUP', 'TRANSACTIONAL_ID'];

/** Compares ACLs. The prefix alone says which are ours to remove, so no record of earlier runs is needed. */
export function diffAcls(desired: Desired, live: readonly AclBinding[]): Findings {
  const findings = noFindings();
  const surplus = new Map(live.map((acl) => [aclKey(acl), acl]));
  for (const acl of desired.acls) {
    if (!surplus.delete(aclKey(acl))) findings.changes.push({ action: 'create', kind: 'acl', ...acl });
  }

  const within = (acl: AclBinding): boolean =>
    acl.name.startsWith(desired.prefix) && NAMED_RESOURCES.includes(acl.resourceType);
  const servesDeployment = deploymentGrants(live);
  const looksStale = staleOutside(desired, live.filter(within));
  const note = (code: string, acl: AclBinding, text: string): void => {
    findings.notes.push({ code, message: `The ACL ${describeAcl(acl)} ${text}` });
  };
  for (const [, acl] of [...surplus].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (!within(acl)) {
      if (looksStale(acl)) note('acl-looks-stale', acl, 'looks stale. It lies outside the prefix: remove it by hand.');
    } else if (acl.permission === 'DENY') {
      note('deny-kept', acl, 'is not from the catalog. It stays, because removing it would widen access.');
    } else if (servesDeployment(acl)) {
      note('admin-acl-kept', acl, 'is not from the catalog. It stays, because plan or apply may depend on it.');
    } else {
      findings.prunable.push({ action: 'delete', kind: 'acl', ...acl });
    }
  }
  return findings;
}

/** A prefix that was exact when it was granted can reach the topics of a client who has been added since. */
export function overreach({ topics, acls }: Desired, stale: readonly Change[]): Note[] {
  const byPrincipal = groupBy(acls, ({ principal }) => principal);
  return ofKind(stale, 'acl').flatMap((acl) => {
    if (acl.patternType !== 'PREFIXED' || acl.resourceType !== 'TOPIC') return [];
    const granted = (byPrincipal.get(acl.principal) ?? []).filter(
      ({ resourceType, operation }) => resourceType === 'TOPIC' && operation === acl.operation,
    );
    const literals = new Set(granted.map(({ name }) => name));
    const prefixes = granted.filter(({ patternType }) => patternType === 'PREFIXED');
    const reached = topics.find(
      ({ name }) =>
        name.startsWith(acl.name) && !literals.has(name) && !prefixes.some((one) => name.startsWith(one.name)),
    );
    if (!reached) return [];
    const message = `The ACL ${describeAcl(acl)} reaches ${reached.name}, which the catalog denies it. Apply with --prune.`;
    return { code: 'acl-too-wide', message };
  });
}

/**
 * Pruning must not lock out the accounts that plan and apply. They are known by their rights on the cluster: one that
 * may alter it could grant itself anything again, and one that may describe it keeps only its rights to describe.
 */
function deploymentGrants(live: readonly AclBinding[]): (acl: AclBinding) => boolean {
  const onCluster = live.filter((acl) => acl.resourceType === 'CLUSTER' && acl.permission === 'ALLOW');
  const holding = (...operations: string[]): Set<string> =>
    new Set(onCluster.filter((acl) => operations.includes(acl.operation)).map((acl) => acl.principal));
  const appliers = holding('ALTER', 'ALL');
  const planners = holding('DESCRIBE');
  return ({ principal, operation }) =>
    appliers.has(principal) || (planners.has(principal) && operation.startsWith('DESCRIBE'));
}

/** A guess, good only for a report: a principal of this system, on an adopted name or a group named as ours are. */
function staleOutside(desired: Desired, within: readonly AclBinding[]): (acl: AclBinding) => boolean {
  const principals = new Set([...within, ...desired.acls].map((acl) => acl.principal));
  const used = new Set(desired.outside);
  const { groupPrefix } = desired;
  return ({ principal, permission, resourceType, name }) =>
    permission === 'ALLOW' &&
    principals.has(principal) &&
    (used.has(name) ||
      (resourceType === 'GROUP' &&
        name.startsWith(groupPrefix) &&
        /^[a-z0-9-]+\.[a-z0-9-]+$/.test(name.slice(groupPrefix.length))));
}
