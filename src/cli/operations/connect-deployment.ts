import { resolveClusterId, resolveConnection } from '../../catalog/connection.ts';
import type { Catalog } from '../../catalog/model.ts';
import { operatorPrincipal } from '../../catalog/principals.ts';
import { systemClock } from '../../core/clock.ts';
import { silentLogger } from '../../core/logger.ts';
import { connectAdmin } from '../../kafka/admin/connect-admin.ts';
import { connectKafka } from '../../kafka/kafka-broker.ts';
import type { Deployment } from '../../operations/deployment.ts';
import { requireCluster } from '../../plan/make-plan.ts';
import { explainDenial, loginOf } from '../../service/denial.ts';
import { randomInstance } from '../../service/platform.ts';
import { targetOf, withAdmin } from '../cluster/target.ts';
import type { ClusterFlags } from '../shared-options.ts';
import { decoderOf } from './decoder.ts';

type Target = Awaited<ReturnType<typeof targetOf>>;

/** Refuses a cluster whose id is not the environment's. */
export async function connectDeployment({
  topology,
  connection,
}: Target): Promise<Deployment & { close(): Promise<void> }> {
  const { catalog, environment } = topology;
  const expected = { env: environment.name, clusterId: resolveClusterId(catalog, environment.name) };
  const instance = randomInstance();
  const admin = await connectAdmin({ ...connection, clientId: `operator.admin.${instance}` });
  try {
    if (expected.clusterId !== undefined) requireCluster(expected, (await admin.describeCluster()).id);
    const broker = await connectKafka({
      ...connection,
      clientId: `operator.metadata.${instance}`,
      logger: silentLogger,
    });
    return {
      ...{ topology, broker, admin, clock: systemClock, decode: decoderOf(topology) },
      reader: broker.reader({ clientId: `operator.reader.${instance}` }),
      close: async () => void (await Promise.all([broker.close(), admin.close()])),
    };
  } catch (error) {
    await admin.close();
    throw error;
  }
}

export async function withDeployment<T>(flags: ClusterFlags, work: (deployment: Deployment) => Promise<T>): Promise<T> {
  const target = await targetOf(flags);
  const deployment = await connectDeployment(target);
  try {
    return await work(deployment);
  } catch (error) {
    const { topology } = target;
    const [principal, login] = [operatorPrincipal(topology.catalog, flags.env), loginOf(target.connection.sasl)];
    return explainDenial(error, { role: 'the operator', key: 'access.operator', topology, principal, login });
  } finally {
    await deployment.close();
  }
}

/** The same guard, for a command that connects as a client or service. */
export async function requireRightCluster(catalog: Catalog, { env, bootstrap }: ClusterFlags): Promise<void> {
  const clusterId = resolveClusterId(catalog, env);
  if (clusterId === undefined) return;
  const cluster = await withAdmin(resolveConnection(catalog, env, { bootstrap }), (admin) => admin.describeCluster());
  requireCluster({ env, clusterId }, cluster.id);
}
