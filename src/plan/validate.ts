import type { Admin } from '../broker/admin.ts';
import { formatCount } from '../core/units.ts';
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
  const refused = answers.flatMap((some) => [...some]);
  // A pull request is rightly planned by an account that may not write, which says nothing about the change.
  const unasked = refused.filter(([, { code }]) => code.endsWith('_AUTHORIZATION_FAILED'));
  const settled = new Map(refused.filter(([, { code }]) => !code.endsWith('_AUTHORIZATION_FAILED')));
  // The controller answers here, and is ahead of the broker that listed the topics.
  const blocked = [...settled].filter(([, { code }]) => code !== 'TOPIC_ALREADY_EXISTS');
  const unlisted = settled.size - blocked.length;

  const notes = [...plan.notes];
  if (unasked.length > 0) {
    const message = `The broker did not validate ${formatCount(unasked.length)} of the changes, because this principal may not make them.`;
    notes.push({ code: 'not-validated', message });
  }
  if (unlisted > 0) {
    const message = `${formatCount(unlisted)} of the topics exist, but were not compared: the broker is still creating them, or this principal may not describe them.`;
    notes.push({ code: 'not-compared', message });
  }
  return {
    ...plan,
    changes: plan.changes.filter((change) => !settled.has(change)),
    blocked: [...plan.blocked, ...blocked.map(([change, { code, message }]) => ({ ...change, code, reason: message }))],
    notes,
  };
}
