import { groupBy } from '../core/group-by.ts';
import type { Result } from './apply.ts';
import { describeChange, detailsOf, targetOf } from './describe-change.ts';
import type { Change, Plan } from './plan.ts';

const CLIENT = '{client}';

/** The plan as a person reads it: a diff, with what repeats for several clients written once. */
export function renderPlan(plan: Plan): string {
  const { changes, blocked, prunable, staleTopics, notes, scope } = plan;
  const sections = [
    [`Plan for ${scope.prefix}* on cluster ${plan.clusterId}`],
    ...diffSections(changes, scope.prefix),
    titled(
      'Blocked:',
      blocked.flatMap((one) => [`  ! ${describeChange(one)}`, `      ${one.reason} [${one.code}]`]),
    ),
    titled('Not in the catalog. With --prune:', diffSections(prunable, scope.prefix).flat()),
    titled(
      'Topics that are not in the catalog. Only millrace retire deletes one:',
      staleTopics.map((name) => `  ? topic ${name}`),
    ),
    notes.map(({ message }) => `Note: ${message}`),
    [summaryOf(plan)],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

export function renderResults(plan: Plan, results: readonly Result[]): string {
  const failures = results.flatMap((one) =>
    one.result === 'failed' ? [`  ! ${describeChange(one)}\n      ${one.reason} [${one.code}]`] : [],
  );
  const counts = `${results.length - failures.length} done, ${failures.length} failed, ${plan.blocked.length} blocked.`;
  return [...titled('Failed:', failures), `Applied: ${counts}`].join('\n');
}

function summaryOf({ changes, blocked, prunable }: Plan): string {
  if (changes.length + blocked.length === 0) {
    return prunable.length > 0 ? 'No changes without --prune.' : 'No changes. The cluster matches the catalog.';
  }
  const count = (action: Change['action']): number => changes.filter((change) => change.action === action).length;
  const stuck = blocked.length > 0 ? ` ${blocked.length} blocked.` : '';
  return `Plan: ${count('create')} to add, ${count('update')} to change, ${count('delete')} to remove.${stuck}`;
}

function titled(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [title, ...lines] : [];
}

/** Everything that happens to one topic, or one ACL. */
interface Block {
  readonly head: string;
  readonly details: string;
  readonly client: string | undefined;
  /** The head with `{client}` for the client's name. */
  readonly pattern: string;
}

function diffSections(changes: readonly Change[], prefix: string): string[][] {
  const blocks = [...groupBy(changes, headOf)].flatMap(([head, parts]): Block[] => {
    const [first] = parts;
    if (!first) return [];
    const details = parts.flatMap(detailsOf).join('\n      ');
    return [{ head, details, client: first.client, pattern: headOf(withoutClient(first, prefix)) }];
  });
  const repeats = [...groupBy(blocks, ({ pattern, details }) => `${pattern}\n${details}`).values()];
  const byClients = groupBy(repeats, (same) =>
    same.length > 1
      ? same
          .map(({ client }) => client)
          .sort()
          .join(', ')
      : '',
  );
  return [...byClients]
    .sort(([a], [b]) => a.length - b.length)
    .map(([clients, groups]) => {
      const samples = groups.flatMap((same) => same[0] ?? []);
      // Topics with the same settings are listed together, and the settings once.
      const lines = [...groupBy(samples, ({ details }) => details)].flatMap(([details, alike]) => [
        ...alike.map(({ head, pattern }) => (clients ? pattern : head)),
        ...(details && alike.length > 1 ? [`    each of these ${alike.length}:`] : []),
        ...(details ? [`      ${details}`] : []),
      ]);
      return clients ? [`  For each ${CLIENT} of ${clients}:`, ...lines] : lines;
    });
}

function headOf(change: Change): string {
  if (change.action === 'create') return `  + ${targetOf(change)}`;
  return `  ${change.kind === 'acl' ? '-' : '~'} ${targetOf(change)}`;
}

function withoutClient(change: Change, prefix: string): Change {
  const { client } = change;
  if (client === undefined) return change;
  const start = change.name.startsWith(prefix) ? prefix : '';
  const segments = change.name.slice(start.length).split('.');
  // Only the first: a domain may share the client's name.
  const name = start + segments.map((one, index) => (index === segments.indexOf(client) ? CLIENT : one)).join('.');
  if (change.kind !== 'acl' || change.principal !== `User:${client}`) return { ...change, name };
  return { ...change, name, principal: `User:${CLIENT}` };
}
