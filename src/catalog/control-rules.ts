import { didYouMean } from '../core/spelling.ts';
import type { Catalog, Limit } from './model.ts';

interface Change {
  readonly client: string;
  readonly domain?: string | undefined;
  readonly paused?: boolean | undefined;
  readonly rps?: number | null | undefined;
  readonly daily?: number | null | undefined;
}

/**
 * Why a pause or a live limit cannot be set, with the next step; undefined if it can.
 *
 * @param inForce a client's limits in a domain at present, given those that the catalog declares
 */
export function controlProblem(
  catalog: Catalog,
  change: Change,
  inForce: (client: string, domain: string, declared: Limit) => Limit,
): string | undefined {
  const { client: name, domain, paused, rps, daily } = change;
  const client = catalog.clients.get(name);
  if (!client) {
    return `The catalog has no client "${name}". ${didYouMean(name, catalog.clients.keys()) ?? 'Add it under clients.'}`;
  }
  const constrained = [...client.limits.keys()];
  if (constrained.length === 0 || (domain !== undefined && !client.limits.has(domain))) {
    const choice = constrained.length > 0 ? `of which it uses ${constrained.join(', ')}` : 'and it uses none';
    const subject = domain === undefined ? name : `${name} in "${domain}"`;
    return `${subject} cannot be paused or limited: only constrained domains can, ${choice}.`;
  }
  if (paused === undefined && rps === undefined && daily === undefined) {
    return 'The change sets nothing. Give paused, rps or daily.';
  }
  if (rps != null && !(rps > 0 && Number.isFinite(rps))) return 'rps must be above 0. To stop a client, pause it.';
  if (daily != null && !(Number.isSafeInteger(daily) && daily >= 0)) return 'daily must be a whole number, 0 or more.';
  for (const affected of domain === undefined ? constrained : [domain]) {
    for (const setting of ['rps', 'daily'] as const) {
      const providers = catalog.domains.get(affected)?.limit[setting];
      if (providers === undefined || change[setting] === undefined) continue;
      const limitOf = (user: string, declared: Limit): number => inForce(user, affected, declared)[setting] ?? 0;
      const own = client.limits.get(affected) ?? {};
      const wanted = change[setting] ?? own[setting] ?? 0;
      let others = 0;
      for (const other of catalog.clients.values()) {
        const declared = other.limits.get(affected);
        if (declared && other !== client) others += limitOf(other.name, declared);
      }
      // Lowering a limit is always allowed: it may be the first step back under the provider's.
      if (others + wanted <= providers + 1e-9 || wanted < limitOf(name, own)) continue;
      const problem = `With ${setting} ${wanted} for ${name}, the clients of ${affected} would have ${others + wanted} together`;
      return `${problem}, and its provider allows ${providers}. Lower another client's limit first.`;
    }
  }
  return undefined;
}
