import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { metadataV12 } from '@platformatic/kafka';
import type { Cluster } from '../support/clusters.ts';
import type { Api, Rule } from '../support/proxy.ts';
import { withConnection } from '../support/topics.ts';
import { waitUntil } from '../support/wait.ts';
import type { Dice } from './random.ts';
import { type Replica, SESSION_TIMEOUT } from './replicas.ts';

export interface Scene {
  readonly dice: Dice;
  readonly replica: Replica;
  readonly cluster: Cluster;
  /** Adds to the fault's line in the log. */
  tell(detail: string): void;
}

const WRITES: readonly Api[] = ['Produce', 'TxnOffsetCommit', 'EndTxn'];
/** The requests with which a transaction may begin, under V1 or V2. */
const OPENINGS: readonly Api[] = ['AddPartitionsToTxn', 'AddOffsetsToTxn', 'TxnOffsetCommit'];
const ALWAYS = { times: Number.POSITIVE_INFINITY };

/** Each resolves once it has undone what it did. */
export const FAULTS = {
  async 'kill-replica'({ dice, replica }: Scene) {
    await replica.end('SIGKILL');
    await delay(dice.between(0, 1_500));
    replica.start();
  },

  async 'kill-in-transaction'({ dice, replica, tell }: Scene) {
    const [api, hold] = [dice.pick(WRITES), dice.pick(['hold', 'holdResponse'] as const)];
    const rule = replica.proxy[hold](api);
    tell(`${hold} ${api}: ${await hits(rule)} caught`);
    await replica.end('SIGKILL');
    replica.start();
    await delay(dice.between(0, 3_000));
    rule.release();
  },

  async 'restart-replica'({ replica }: Scene) {
    await replica.end('SIGTERM');
    replica.start();
  },

  async 'freeze-replica'({ dice, replica, tell }: Scene) {
    const duration = SESSION_TIMEOUT + dice.between(-1_000, 4_000);
    tell(`${duration} ms`);
    replica.signal('SIGSTOP');
    await delay(duration);
    replica.signal('SIGCONT');
  },

  /** The worst kind of zombie: its next transaction begins only when others have long taken its work over. */
  async 'strand-replica'({ dice, replica: { proxy }, tell }: Scene) {
    const membership = [proxy.hold('Heartbeat', ALWAYS), proxy.hold('JoinGroup', ALWAYS)];
    await delay(dice.between(0, SESSION_TIMEOUT / 2));
    const writes = OPENINGS.map((api) => proxy.hold(api, ALWAYS));
    await delay(SESSION_TIMEOUT + dice.between(2_000, 4_000));
    tell(`${total(writes)} writes held`);
    for (const rule of [...writes, ...membership]) rule.release();
  },

  async 'delay-requests'({ dice, replica }: Scene) {
    const end = replica.proxy.intercept('request', () => delay(dice.between(0, 400)));
    await delay(3_000);
    end();
  },

  'drop-requests': (scene: Scene) => dropSome('drop', scene),
  'drop-responses': (scene: Scene) => dropSome('dropResponse', scene),

  /** The client gives up on a request and goes on, and then the request arrives after all. */
  async 'late-requests'({ dice, replica, tell }: Scene) {
    for (const api of dice.shuffle(WRITES)) {
      const rule = replica.proxy.hold(api);
      tell(`${api}: ${await hits(rule)} caught`);
      replica.proxy.cut();
      await delay(dice.between(200, 1_000));
      rule.release();
    }
  },

  async 'kill-broker'({ dice, cluster, tell }: Scene) {
    const node = dice.pick(cluster.nodes);
    tell(`broker ${node.id}`);
    await node.kill();
    await delay(dice.between(0, 4_000));
    await node.start();
    // With two of three gone, nothing could be written at all.
    await waitUntil('all replicas to be in sync', () => isInSync(cluster), { timeout: 120_000, interval: 500 });
  },
};

export type FaultName = keyof typeof FAULTS;

async function dropSome(how: 'drop' | 'dropResponse', { dice, replica, tell }: Scene): Promise<void> {
  const apis: Api[] = [
    ...WRITES,
    'Fetch',
    'Heartbeat',
    'InitProducerId',
    'AddPartitionsToTxn',
    'JoinGroup',
    'SyncGroup',
  ];
  const rules = apis.map((api) => replica.proxy[how](api, { times: 3, when: () => dice.between(0, 2) === 0 }));
  await delay(3_000);
  for (const rule of rules) rule.release();
  tell(`${total(rules)} dropped`);
}

function total(rules: readonly Rule[]): number {
  return rules.reduce((sum, rule) => sum + rule.hits, 0);
}

/** A replica that is waiting for a rebalance writes nothing, so a rule may catch nothing. */
async function hits(rule: Rule): Promise<number> {
  await Promise.race([rule.caught, delay(SESSION_TIMEOUT, undefined, { ref: false })]);
  return rule.hits;
}

async function isInSync({ bootstrap }: Cluster): Promise<boolean> {
  const metadata = await withConnection(bootstrap, (connection) =>
    promisify(metadataV12.api)(connection, null, false, false),
  ).catch(() => undefined);
  return metadata?.topics.every(({ partitions }) =>
    partitions.every((p) => p.isrNodes.length === p.replicaNodes.length),
  );
}
