import type { AclBinding } from '../broker/admin.ts';
import { formatDuration, formatSize, KiB, SECOND } from '../core/units.ts';
import type { Change, ConfigChange, TopicCreation } from './plan.ts';
import { subjectDetails } from './subjects.ts';

export function describeAcl(acl: AclBinding): string {
  const verb = acl.permission === 'ALLOW' ? 'may' : 'may not';
  const resource = acl.resourceType.toLowerCase().replaceAll('_', ' ');
  const name = acl.patternType === 'PREFIXED' ? `${acl.name}* (prefixed)` : acl.name;
  return `${acl.principal} ${verb} ${acl.operation} ${resource} ${name}${acl.host === '*' ? '' : ` from ${acl.host}`}`;
}

/** What a change is made to, as in `topic a.b.c`. */
export function targetOf(change: Change): string {
  if (change.kind === 'acl') return `acl ${describeAcl(change)}`;
  return `${change.kind === 'subject' ? 'subject' : 'topic'} ${change.name}`;
}

/** What a change does to its target, a line for each setting. */
export function detailsOf(change: Change): string[] {
  switch (change.kind) {
    case 'topic':
      return settingLines(settingsOf(change));
    case 'config': {
      const { key, from, to } = change;
      const before = from === null ? '(unset)' : glossed(key, from);
      const after = to === null ? '(reset to the default)' : glossed(key, to);
      return [`${key}: ${before} -> ${after}${keepsLess(change) ? ' (older records will be deleted)' : ''}`];
    }
    case 'partitions':
      return [`partitions: ${change.from} -> ${change.to}${change.to > change.from ? ' (keys will move)' : ''}`];
    case 'replicas':
      return [`replicas: ${change.from} -> ${change.to} (by reassignment)`];
    case 'subject':
      return subjectDetails(change);
    case 'acl':
      return [];
  }
}

/** A change on one line, for errors. */
export function describeChange(change: Change): string {
  if (['topic', 'acl', 'subject'].includes(change.kind)) return `${change.action} ${targetOf(change)}`;
  return `${targetOf(change)}, ${detailsOf(change).join(', ')}`;
}

function keepsLess({ key, from, to }: ConfigChange): boolean {
  if (from === null || to === null) return false;
  if (key === 'cleanup.policy') return to.split(',').some((policy) => !from.includes(policy.trim()));
  const limit = (value: string): number => (Number(value) < 0 ? Number.POSITIVE_INFINITY : Number(value));
  return (key === 'retention.ms' || key === 'retention.bytes') && limit(to) < limit(from);
}

export function settingsOf({ partitions, replicas, config }: TopicCreation): Record<string, string> {
  return { partitions: String(partitions), replicas: String(replicas), ...config };
}

export function settingLines(settings: Readonly<Record<string, string>>): string[] {
  return Object.entries(settings).map(([key, value]) => `${key} = ${glossed(key, value)}`);
}

/** Nobody sees a missing zero in 604800000, so a time or size is also given in its unit. */
function glossed(key: string, value: string): string {
  const amount = Number(value);
  if (!Number.isSafeInteger(amount)) return value;
  if (key.endsWith('.ms') && amount >= SECOND) return `${value} (${formatDuration(amount)})`;
  return key.endsWith('.bytes') && amount >= KiB ? `${value} (${formatSize(amount)})` : value;
}
