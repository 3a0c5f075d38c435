import { setImmediate as nextTurn, setTimeout as realDelay } from 'node:timers/promises';
import type { Catalog } from '../catalog/model.ts';
import { Topology } from '../catalog/topology.ts';
import type { CatalogTypes } from '../catalog/types.ts';
import { type Logger, stderrLogger } from '../core/logger.ts';
import { parseDuration } from '../core/units.ts';
import type { Attempt } from '../engine/attempt.ts';
import { Isolation } from '../engine/isolation.ts';
import type { System } from '../service/api.ts';
import type { StopOptions } from '../service/options.ts';
import { Payloads } from '../service/payloads.ts';
import { SystemHost } from '../service/system.ts';
import { MemoryCluster } from './memory/cluster.ts';
import { type DeadLetter, deadLettersOf, messagesOf, type SeenMessage } from './seen.ts';
import { VirtualClock } from './virtual-clock.ts';

export interface InMemoryOptions {
  /** Default: `dev`, or the catalog's first environment. Nothing of it is contacted. */
  readonly env?: string | undefined;
  /** Where the virtual clock starts. Default: now. */
  readonly now?: Date | number | undefined;
  /** Default: warnings and errors on standard error, or the level in `MILLRACE_LOG`. */
  readonly logger?: Logger | undefined;
}

type BodyOf<Types extends CatalogTypes, Name extends string> = Name extends keyof Types['events']
  ? Types['events'][Name]['current']
  : Types['commands'][Name]['request']['current'];

/** A system on an in-memory broker, whose time passes only when the test says so. */
export interface InMemorySystem<Types extends CatalogTypes = CatalogTypes> extends System<Types> {
  readonly clock: {
    /** Epoch milliseconds. */
    now(): number;
    /** Lets milliseconds pass, or a duration such as `'10m'`, and runs each retry and time-out as it falls due. */
    advance(duration: number | string): Promise<void>;
  };
  /** Resolves when nothing is running, runnable or uncommitted. What waits for the clock is left waiting. */
  settled(): Promise<void>;
  /** What was committed under a logical name, in order. */
  messages<Name extends (keyof Types['events'] | keyof Types['commands']) & string>(
    name: Name,
  ): SeenMessage<BodyOf<Types, Name>>[];
  deadLetters(): DeadLetter[];
}

/** Real milliseconds that a handler gets before the virtual clock moves on without it, towards its time-out. */
const PATIENCE = 1000;

/**
 * The real engine on an in-memory broker that has the catalog's topics. A service may start with only some handlers.
 *
 * @example const system = await connectInMemory(catalog);
 */
export async function connectInMemory<Types extends CatalogTypes>(
  catalog: Catalog<Types>,
  options: InMemoryOptions = {},
): Promise<InMemorySystem<Types>> {
  const [first = 'dev'] = catalog.environments.keys();
  const topology = new Topology(
    withoutFraming(catalog),
    options.env ?? (catalog.environments.has('dev') ? 'dev' : first),
  );
  const clock = new VirtualClock(Number(options.now ?? Date.now()));
  const cluster = new MemoryCluster(clock);
  createTopics(cluster, topology);
  const logger = options.logger ?? stderrLogger(process.env.MILLRACE_LOG ?? 'warn');
  return new MemorySystem(topology, cluster, clock, logger) as unknown as InMemorySystem<Types>;
}

export function createTopics(cluster: MemoryCluster, topology: Topology): void {
  for (const { name, partitions, config } of topology.topics) {
    const limit = config['max.message.bytes'];
    const compacted = config['cleanup.policy']?.includes('compact');
    cluster.createTopic(name, {
      partitions,
      compacted,
      maxMessageBytes: limit === undefined ? undefined : Number(limit),
    });
  }
}

/** There is no schema registry in memory. The payloads are checked all the same. */
function withoutFraming(catalog: Catalog): Catalog {
  const messages = [...catalog.messages].map(([name, message]) => [name, { ...message, framing: 'bare' }] as const);
  return { ...catalog, messages: new Map(messages) };
}

class MemorySystem extends SystemHost {
  readonly clock: InMemorySystem['clock'];
  readonly #cluster: MemoryCluster;
  readonly #firstSeen = new WeakMap<Attempt, number>();

  constructor(topology: Topology, cluster: MemoryCluster, clock: VirtualClock, logger: Logger) {
    super({
      ...{ topology, clock, logger },
      broker: cluster.connect(),
      payloads: new Payloads(undefined),
      isolation: new Isolation(),
      observer: undefined,
      // No jitter, so that a test can advance by exactly the catalog's delay.
      random: () => 0,
      sessionTimeout: 8000,
      isLenient: true,
    });
    this.#cluster = cluster;
    clock.quiet = () => this.#settle(PATIENCE);
    this.clock = {
      now: () => clock.now(),
      advance: async (duration) => clock.advance(typeof duration === 'string' ? parseDuration(duration) : duration),
    };
  }

  settled(): Promise<void> {
    return this.#settle(Number.POSITIVE_INFINITY);
  }

  messages(name: string): SeenMessage[] {
    return messagesOf(this.platform, this.#cluster, name);
  }

  deadLetters(): DeadLetter[] {
    return deadLettersOf(this.platform, this.#cluster);
  }

  /** The grace of a stop is virtual time too, so a handler that never ends would hold `close` for ever. */
  override async close(options?: StopOptions): Promise<void> {
    const closing = super.close(options).then(() => true);
    while (!(await Promise.race([closing, this.#settle(PATIENCE).then(() => nextTurn(false))]))) {
      if (this.#running().length > 0) await this.clock.advance(1000);
    }
  }

  async #settle(patience: number): Promise<void> {
    // Twice in a row, because one step's last act may be to set off the next.
    for (let calm = 0; calm < 2; ) {
      await this.#cluster.quiet();
      const isWorking = this.#running().some(
        (attempt) => attempt.openRequests === 0 && this.#ageOf(attempt) < patience,
      );
      const isBusy = this.hosts().some((host) => host.isBusy);
      calm = isWorking || isBusy ? 0 : calm + 1;
      await (isWorking && !isBusy ? realDelay(1) : nextTurn());
    }
  }

  #running(): Attempt[] {
    return this.hosts().flatMap(({ lifecycle }) => lifecycle.engine?.runtime.scheduler.running() ?? []);
  }

  #ageOf(attempt: Attempt): number {
    const since = this.#firstSeen.get(attempt) ?? performance.now();
    this.#firstSeen.set(attempt, since);
    return performance.now() - since;
  }
}
