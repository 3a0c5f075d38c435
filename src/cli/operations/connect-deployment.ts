import { resolveClusterId, resolveConnection, resolveRegistry } from '../../catalog/connection.ts';
import type { Catalog } from '../../catalog/model.ts';
import type { Topology } from '../../catalog/topology.ts';
import { systemClock } from '../../core/clock.ts';
import { silentLogger } from '../../core/logger.ts';
import { Envelope } from '../../envelope/envelope.ts';
import { connectAdmin } from '../../kafka/admin/connect-admin.ts';
import { connectKafka } from '../../kafka/kafka-broker.ts';
import type { Deployment } from '../../operations/deployment.ts';
import { requireCluster } from '../../plan/make-plan.ts';
import { Payloads } from '../../service/payloads.ts';
import { randomInstance } from '../../service/platform.ts';
import { readPayload, unknownVersion, writtenVersion } from '../../service/reading.ts';
import { targetOf, withAdmin } from '../cluster/target.ts';
import type { ClusterFlags } from '../shared-options.ts';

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
  const deployment = await connectDeployment(await targetOf(flags));
  try {
    return await work(deployment);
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

/** The registry's settings are read at the first framed payload, so that `lag` and `pause` need none of them. */
export function decoderOf({ catalog, environment }: Topology): Deployment['decode'] {
  const bare = new Payloads(undefined);
  let framed: Payloads | undefined;
  return (message, topic, record) => {
    const envelope = new Envelope(record.headers);
    const version = writtenVersion(message, topic, envelope);
    if (!version) throw unknownVersion(message, topic, envelope.version);
    if (message.framing === 'bare') return readPayload(bare, message, version, { record, envelope });
    framed ??= new Payloads(resolveRegistry(catalog, environment.name));
    return readPayload(framed, message, version, { record, envelope });
  };
}
