import type { AclBinding } from '../broker/admin.ts';
import { formatDuration, formatSize, KiB, SECOND } from '../core/units.ts';
import type { Change, TopicCreation } from './plan.ts';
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
      return [`${key}: ${before} -> ${to === null ? '(reset to the default)' : glossed(key, to)}`];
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
