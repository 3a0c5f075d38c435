import { type Estimate, estimateCatalog, estimateSketch } from '../../catalog/estimate.ts';
import { loadCatalog } from '../../catalog/load.ts';
import { MillraceError } from '../../core/errors.ts';
import { formatCount } from '../../core/units.ts';
import { print, printJson } from '../output.ts';
import type { EnvironmentFlags } from '../shared-options.ts';
import { counted, table } from '../table.ts';

interface EstimateFlags extends EnvironmentFlags {
  readonly clients?: number;
  readonly domains?: number;
  readonly constrained?: number;
}

export async function estimateCommand(flags: EstimateFlags): Promise<void> {
  const estimate = await estimateOf(flags);
  if (flags.json) return printJson(estimate);
  const rows = (['shared', 'hybrid', 'isolated'] as const).map((naming) => {
    const { basicTopics, topics, literalAcls, prefixedAcls } = estimate[naming];
    const constrained = { shared: 0, hybrid: estimate.constrained, isolated: estimate.domains }[naming];
    return [naming, ...[constrained, basicTopics, topics, literalAcls, prefixedAcls].map(formatCount)];
  });
  const heading = ['NAMING', 'CONSTRAINED', 'COMMAND + RESULT', 'ALL TOPICS', 'LITERAL ACLS', 'PREFIXED ACLS'];
  print(`${counted(estimate.clients, 'client')}, ${counted(estimate.domains, 'domain')}\n`);
  print(table([heading, ...rows], [1, 2, 3, 4, 5]));
  print(
    "\nA domain that is not constrained has `common` topics: every client that uses it can read the others' results.",
  );
}

async function estimateOf({ clients, domains, constrained, ...flags }: EstimateFlags): Promise<Estimate> {
  if ((clients ?? domains ?? constrained) === undefined)
    return estimateCatalog(await loadCatalog(flags.catalog), flags.env);
  if (clients === undefined || domains === undefined) {
    throw new MillraceError('invalid-option', 'An estimate without a catalog needs both --clients and --domains.', {
      next: 'For example: millrace estimate --clients 50 --domains 11 --constrained 5',
    });
  }
  if (constrained !== undefined && constrained > domains) {
    throw new MillraceError('invalid-option', `${constrained} of ${domains} domains cannot be constrained.`, {
      next: 'Lower --constrained.',
    });
  }
  return estimateSketch(clients, domains, constrained ?? 0);
}
