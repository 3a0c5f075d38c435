import { aclsOf } from '../../catalog/acls.ts';
import { loadCatalog } from '../../catalog/load.ts';
import type { Access } from '../../catalog/model.ts';
import { type Topic, Topology } from '../../catalog/topology.ts';
import { MillraceError } from '../../core/errors.ts';
import { didYouMean, listOf } from '../../core/spelling.ts';
import { formatDuration } from '../../core/units.ts';
import { print, printJson, say } from '../output.ts';
import type { EnvironmentFlags } from '../shared-options.ts';
import { counted, table } from '../table.ts';

interface AclFlags extends EnvironmentFlags {
  readonly patterns?: Access['patterns'];
  readonly principal?: string;
}

export async function topicsCommand(flags: EnvironmentFlags): Promise<void> {
  const { topics } = new Topology(await loadCatalog(flags.catalog), flags.env);
  if (flags.json) {
    return printJson(
      topics.map(({ name, partitions, replicas, config, adopted }) =>
        adopted ? { name, partitions: null, replicas: null, config, adopted } : { name, partitions, replicas, config },
      ),
    );
  }
  const rows = topics.map((topic) =>
    topic.adopted
      ? [topic.name, '', '', 'adopted']
      : [topic.name, topic.partitions, topic.replicas, retentionOf(topic)],
  );
  print(table([['TOPIC', 'PARTITIONS', 'REPLICAS', 'RETENTION'], ...rows], [1, 2]));
  say(`${counted(topics.length, 'topic')} in ${flags.env}`);
}

export async function aclsCommand(flags: AclFlags): Promise<void> {
  const all = aclsOf(new Topology(await loadCatalog(flags.catalog), flags.env), flags.patterns);
  const acls = all.filter(({ principal }) => principal === (flags.principal ?? principal));
  if (flags.principal !== undefined && acls.length === 0) {
    const principals = new Set(all.map(({ principal }) => principal));
    throw new MillraceError('unknown-principal', `${flags.principal} has no ACL in ${flags.env}.`, {
      next: didYouMean(flags.principal, principals) ?? `Choose ${listOf(principals, 'or', 8)}.`,
    });
  }
  if (flags.json) return printJson(acls);
  const rows = acls.map((acl) => [acl.principal, acl.operation, acl.resourceType, acl.patternType, acl.name]);
  print(table([['PRINCIPAL', 'OPERATION', 'RESOURCE', 'PATTERN', 'NAME'], ...rows]));
  say(`${counted(acls.length, 'ACL')} in ${flags.env}`);
}

export function retentionOf({ load, config }: Pick<Topic, 'load' | 'config'>): string {
  if (load.retention < Infinity) return formatDuration(load.retention);
  return config['cleanup.policy']?.includes('compact') ? 'compacted' : 'for ever';
}
