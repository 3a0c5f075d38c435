import type { Admin } from '../broker/admin.ts';
import { MillraceError } from '../core/errors.ts';
import type { Desired } from './desired.ts';
import { diff, scopeOf } from './diff.ts';
import type { Part, Plan } from './plan.ts';
import { fingerprintOf, takeSnapshot } from './snapshot.ts';

export interface PlanOptions {
  readonly prune?: boolean | undefined;
  /** Default: every part that the catalog manages. */
  readonly only?: readonly Part[] | undefined;
}

/** Reads the cluster and compares. It never writes. */
export async function makePlan(admin: Admin, desired: Desired, options: PlanOptions = {}): Promise<Plan> {
  const scope = scopeOf(desired, options.only ?? desired.parts);
  const snapshot = await takeSnapshot(admin, scope);
  requireCluster(desired, snapshot.cluster.id);
  return diff(desired, snapshot, scope, { prune: options.prune ?? false });
}

/** Guards against a bootstrap address that leads to another cluster than the environment names. */
export function requireCluster({ env, clusterId }: Pick<Desired, 'env' | 'clusterId'>, actual: string): void {
  if (clusterId === undefined || clusterId === actual) return;
  throw new MillraceError(
    'wrong-cluster',
    `The environment ${env} is on cluster ${clusterId}, but this is ${actual}.`,
    {
      next: "Check the bootstrap address, or correct the environment's clusterId.",
    },
  );
}

/** Refuses a plan that no longer says what applying it would do. */
export async function requireCurrent(admin: Admin, plan: Plan): Promise<void> {
  const snapshot = await takeSnapshot(admin, plan.scope);
  if (snapshot.cluster.id !== plan.clusterId) {
    const problem = `The plan was made for cluster ${plan.clusterId}, but this is ${snapshot.cluster.id}.`;
    throw new MillraceError('wrong-cluster', problem, { next: 'Check the bootstrap address, or plan again here.' });
  }
  if (fingerprintOf(snapshot, plan.scope) !== plan.fingerprint) {
    const problem = `Topics or ACLs of ${plan.scope.prefix}* have changed since the plan was made. Nothing was applied.`;
    throw new MillraceError('plan-outdated', problem, { next: 'Run millrace plan again.' });
  }
}
