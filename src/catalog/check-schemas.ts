import { type ContractCheck, checkContract } from '../schema/check-contract.ts';
import type { Contract } from '../schema/schema.ts';
import { hasOwnSchema, payloadPathOf } from './declaration.ts';
import type { Catalog } from './model.ts';
import type { Problem } from './problems.ts';

/** What is wrong with the schemas of a catalog, each problem at the revision that it is about. */
export function checkSchemas(catalog: Catalog, what: ContractCheck['what']): Problem[] {
  const problems: Problem[] = [];
  const checked = { public: new Set<Contract>(), internal: new Set<Contract>() };
  for (const message of catalog.messages.values()) {
    const isPublic = message.scopes.includes('public');
    const seen = checked[isPublic || what === 'validity' ? 'public' : 'internal'];
    if (!hasOwnSchema(message) || seen.has(message.payload)) continue;
    seen.add(message.payload);
    const path = payloadPathOf(catalog, message);
    for (const { major, revision, ...problem } of checkContract(message.payload, { what, isPublic })) {
      const versioned = catalog.placeOf([...path, `v${major}`]) !== catalog.placeOf(path);
      const place = catalog.placeOf([...path, ...(versioned ? [`v${major}`] : []), revision]);
      problems.push({ ...problem, message: `${message.name}: ${problem.message}`, ...place });
    }
  }
  return problems;
}
