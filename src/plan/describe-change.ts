import type { AclBinding } from '../broker/admin.ts';
import type { Change } from './plan.ts';

export function describeAcl(acl: AclBinding): string {
  const verb = acl.permission === 'ALLOW' ? 'may' : 'may not';
  const resource = acl.resourceType.toLowerCase().replaceAll('_', ' ');
  const name = acl.patternType === 'PREFIXED' ? `${acl.name}* (prefixed)` : acl.name;
  return `${acl.principal} ${verb} ${acl.operation} ${resource} ${name}${acl.host === '*' ? '' : ` from ${acl.host}`}`;
}

/** What a change is made to, as in `topic a.b.c`. */
export function targetOf(change: Change): string {
  return change.kind === 'acl' ? `acl ${describeAcl(change)}` : `topic ${change.name}`;
}

/** What a change does to its target, a line for each setting. */
export function detailsOf(change: Change): string[] {
  switch (change.kind) {
    case 'topic': {
      const settings = { partitions: change.partitions, replicas: change.replicas, ...change.config };
      return Object.entries(settings).map(([key, value]) => `${key} = ${value}`);
    }
    case 'config':
      return [`${change.key}: ${change.from ?? '(unset)'} -> ${change.to ?? '(reset to the default)'}`];
    case 'partitions':
      return [`partitions: ${change.from} -> ${change.to}${change.to > change.from ? ' (keys will move)' : ''}`];
    case 'replicas':
      return [`replicas: ${change.from} -> ${change.to} (by reassignment)`];
    case 'acl':
      return [];
  }
}

/** A change on one line, for errors. */
export function describeChange(change: Change): string {
  if (change.kind === 'topic' || change.kind === 'acl') return `${change.action} ${targetOf(change)}`;
  return `${targetOf(change)}, ${detailsOf(change).join(', ')}`;
}
