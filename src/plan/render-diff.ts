import { groupBy } from '../core/group-by.ts';
import { detailsOf, settingLines, settingsOf, targetOf } from './describe-change.ts';
import { type Change, ofKind } from './plan.ts';

const CLIENT = '{client}';

type Settings = Readonly<Record<string, string>>;

/** Everything that happens to one topic, or one ACL. */
interface Block {
  readonly head: string;
  readonly details: readonly string[];
  readonly client: string | undefined;
  /** The head with `{client}` for the client's name. */
  readonly pattern: string;
}

/** Changes as paragraphs of a diff. What repeats, for several clients or for several topics, is written once. */
export function diffSections(changes: readonly Change[], prefix: string): string[][] {
  const usual = usualSettings(changes);
  const blocks = [...groupBy(changes, headOf)].flatMap(([head, parts]): Block[] => {
    const [first] = parts;
    if (!first) return [];
    const details = first.kind === 'topic' ? departures(settingsOf(first), usual) : parts.flatMap(detailsOf);
    return [{ head, details, client: first.client, pattern: headOf(withoutClient(first, prefix)) }];
  });
  const repeats = groupBy(blocks, ({ pattern, details }) => [pattern, ...details].join('\n')).values();
  const byClients = groupBy(repeats, (same) =>
    same.length > 1
      ? same
          .map(({ client }) => client)
          .sort()
          .join(', ')
      : '',
  );
  const sections = [...byClients]
    .sort(([a], [b]) => a.length - b.length)
    .flatMap(([clients, groups]) => {
      const samples = groups.flatMap((same) => same[0] ?? []);
      if (clients === '') return paragraphs(samples);
      const patterns = samples.map((block) => ({ ...block, head: block.pattern }));
      return [
        [
          `For each ${CLIENT} of ${clients}:`,
          ...paragraphs(patterns).flatMap((lines, at) => (at > 0 ? ['', ...lines] : lines)),
        ],
      ];
    });
  if (!usual) return sections;
  return [
    ['Each new topic has these settings, unless others follow its name:', ...indented(settingLines(usual))],
    ...sections,
  ];
}

/** Blocks with the same details are listed together, and the details once. */
function paragraphs(blocks: readonly Block[]): string[][] {
  return [...groupBy(blocks, ({ details }) => details.join('\n')).values()].map((alike) => {
    const details = indented(alike[0]?.details ?? []);
    const shared = details.length > 0 && alike.length > 1 ? [`    each of these ${alike.length}:`] : [];
    return [...alike.map(({ head }) => head), ...shared, ...details];
  });
}

const indented = (lines: readonly string[]): string[] => lines.map((line) => `      ${line}`);

/** The settings that most new topics have, if any two share theirs. */
function usualSettings(changes: readonly Change[]): Settings | undefined {
  const alike = groupBy(ofKind(changes, 'topic').map(settingsOf), (settings) => JSON.stringify(settings));
  const [commonest = []] = [...alike.values()].sort((a, b) => b.length - a.length);
  return commonest[1];
}

function departures(settings: Settings, usual: Settings = {}): string[] {
  const unset = Object.keys(usual).filter((key) => !Object.hasOwn(settings, key));
  const different = Object.entries(settings).filter(([key, value]) => usual[key] !== value);
  return [...settingLines(Object.fromEntries(different)), ...unset.map((key) => `${key} is not set`)];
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
