import type { Admin } from '../broker/admin.ts';
import { ofKind, type Plan } from './plan.ts';
import { alterConfigs, createTopics, growTopics } from './write-changes.ts';

/**
 * Asks the broker, without writing, whether it would take each change, and blocks those that it would not. Only it
 * knows its policies and its vendor's config keys. Kafka has no such question for ACLs and reassignments.
 */
export async function validate(admin: Admin, plan: Plan): Promise<Plan> {
  const options = { validateOnly: true };
  const answers = await Promise.all([
    createTopics(admin, ofKind(plan.changes, 'topic'), options),
    growTopics(admin, ofKind(plan.changes, 'partitions'), options),
    alterConfigs(admin, ofKind(plan.changes, 'config'), options),
  ]);
  const all = answers.flatMap((refused) => [...refused]);
  // A pull request is rightly planned by an account that may not write, which says nothing about the change.
  const refused = new Map(all.filter(([, { code }]) => !code.endsWith('_AUTHORIZATION_FAILED')));
  const unasked = all.length - refused.size;
  const message = `The broker did not validate ${unasked} of the changes, because this principal may not make them.`;
  return {
    ...plan,
    changes: plan.changes.filter((change) => !refused.has(change)),
    blocked: [
      ...plan.blocked,
      ...[...refused].map(([change, { code, message }]) => ({ ...change, code, reason: message })),
    ],
    notes: unasked > 0 ? [...plan.notes, { code: 'not-validated', message }] : plan.notes,
  };
}
