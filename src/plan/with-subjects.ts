import { type RegistryConnection, resolveRegistry } from '../catalog/connection.ts';
import type { Topology } from '../catalog/topology.ts';
import { Registry } from '../registry/registry.ts';
import { PARTS, type Part, type Plan } from './plan.ts';
import { needsRegistry, planSubjects } from './subjects.ts';

/** Undefined where a run has no use for the environment's registry, whose variables then need not be set. */
export function registryFor(
  topology: Topology,
  parts: readonly Part[] = PARTS,
  override?: RegistryConnection,
): Registry | undefined {
  if (!parts.includes('subjects') || !needsRegistry(topology)) return undefined;
  const settings = resolveRegistry(topology.catalog, topology.environment.name, override);
  return settings && new Registry(settings);
}

/** Adds what the registry lacks to a plan for the cluster. */
export async function withSubjects(plan: Plan, topology: Topology, registry: Registry | undefined): Promise<Plan> {
  if (!plan.scope.parts.includes('subjects') || !needsRegistry(topology)) return plan;
  if (!registry) {
    const message = `The environment ${plan.env} has no registry, so the schemas of framed messages are not registered.`;
    return { ...plan, notes: [...plan.notes, { code: 'no-registry', message }] };
  }
  const { changes, blocked, notes } = await planSubjects(registry, topology);
  return {
    ...plan,
    changes: [...plan.changes, ...changes],
    blocked: [...plan.blocked, ...blocked],
    notes: [...plan.notes, ...notes],
  };
}
