import { messageNamed } from '../catalog/lookup.ts';
import type { Catalog, Domain, ServiceEntry } from '../catalog/model.ts';
import type { Topic } from '../catalog/topic.ts';
import type { Input, Subscription, Topology } from '../catalog/topology.ts';
import { MillraceError } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import { didYouMean } from '../core/spelling.ts';
import type { Controls } from '../engine/controls.ts';
import { shareOf } from '../engine/quota.ts';
import type { Meter, Route, Source } from '../engine/source.ts';
import type { StartOptions } from './options.ts';

/** Picks among the handlers of one topic. Only a status topic carries several messages, told apart by `event-type`. */
export function routerOf(catalog: Catalog, topic: Topic, routes: readonly Route[]): Source['route'] {
  const [first] = routes;
  if (topic.messages.length === 1) return () => first;
  const byAction = new Map(routes.map((route) => [messageNamed(catalog, route.name).action, route]));
  return ({ eventType }) => (eventType === undefined ? first : byAction.get(eventType));
}

/** The subscriptions without the inputs that this replica leaves to others. */
export function narrow(
  topology: Topology,
  service: string,
  { clients, exceptClients = [] }: StartOptions,
  isHandled: (name: string) => boolean,
): Subscription[] {
  const all = topology.subscriptions(service);
  const served = new Set(all.flatMap(({ inputs }) => inputs.flatMap(({ client }) => client ?? [])));
  for (const client of [clients ?? [], exceptClients].flat()) {
    if (served.has(client)) continue;
    throw new MillraceError(
      'not-allowed',
      `The service ${service} has no topic of its own for the client "${client}".`,
      {
        next: didYouMean(client, served) ?? `Add a constrained domain that it handles to clients.${client}.uses.`,
      },
    );
  }
  const isServed = ({ client, message }: Input): boolean =>
    isHandled(message.name) &&
    (client === undefined || ((clients?.includes(client) ?? true) && !exceptClients.includes(client)));
  return all.map((one) => ({ ...one, inputs: one.inputs.filter(isServed) })).filter(({ inputs }) => inputs.length > 0);
}

/** Every topic that a service reads or writes when it serves these inputs. */
export function topicsUsed(topology: Topology, { sends, publishes }: ServiceEntry, inputs: readonly Input[]): string[] {
  const current = (name: string): { major: number } => ({
    major: messageNamed(topology.catalog, name).payload.current,
  });
  const outcomes = inputs.flatMap(({ message, scope, client }) =>
    Object.values(message.intent === 'commands' ? message.outcomes : {}).flatMap((name) =>
      name === undefined ? [] : topology.topicsOf(name, { scope, client }),
    ),
  );
  const written = [
    ...outcomes,
    ...sends.flatMap((name) => topology.topicsOf(name, { scope: 'internal', ...current(name) })),
    ...publishes.flatMap((name) => topology.topicsOf(name, current(name))),
  ];
  const read = inputs.flatMap(({ topic, retryTopic, deadLetterTopic }) => [topic, retryTopic, deadLetterTopic]);
  return [...read, ...written.map(({ name }) => name)];
}

export function isMetered({ client, message }: Input): boolean {
  return client !== undefined && message.intent === 'commands';
}

/** Turns a service's subscriptions into what the engine consumes. */
export class Sources {
  readonly #topology: Topology;
  readonly #controls: Controls;
  /** By client and domain: every group, of any service, that handles those commands. They divide the limits. */
  readonly #meteredGroups = new Map<string, string[]>();

  constructor(topology: Topology, controls: Controls) {
    this.#topology = topology;
    this.#controls = controls;
    for (const service of topology.catalog.services.keys()) {
      for (const { group, inputs } of topology.subscriptions(service)) {
        for (const bundle of new Set(inputs.filter(isMetered).map(bundleOf))) {
          this.#meteredGroups.set(bundle, [...(this.#meteredGroups.get(bundle) ?? []), group].sort());
        }
      }
    }
  }

  of({ group, inputs }: Subscription, routeOf: (input: Input) => Route): Source[] {
    const { catalog } = this.#topology;
    return [...groupBy(inputs, ({ topic }) => topic)].map(([name, sharing]) => {
      const input = sharing[0] as Input;
      const topic = this.#topology.topic(name) as Topic;
      return {
        topic: name,
        bundle: bundleOf(input),
        client: input.client,
        retryTopic: input.retryTopic,
        deadLetterTopic: input.deadLetterTopic,
        from: input.consumption.from,
        family: input.message.name,
        dedupWindow: Math.max(...sharing.map(({ message }) => message.dedupWindow)),
        meter: isMetered(input) ? this.#meterOf(group, input, topic) : undefined,
        hasManyRoutes: sharing.length > 1,
        route: routerOf(catalog, topic, sharing.map(routeOf)),
      };
    });
  }

  #meterOf(group: string, input: Input, topic: Topic): Meter {
    const { catalog } = this.#topology;
    const [client, domain] = [input.client as string, input.message.domain];
    const groups = this.#meteredGroups.get(bundleOf(input)) ?? [group];
    const declared = catalog.clients.get(client)?.limits.get(domain) ?? {};
    const retention = Number(topic.config['retention.ms'] ?? -1);
    return {
      client,
      domain,
      timeZone: (catalog.domains.get(domain) as Domain).timeZone,
      retention: retention < 0 ? Number.POSITIVE_INFINITY : retention,
      limits: () => shareOf(this.#controls.limits(client, domain, declared), groups.indexOf(group), groups.length),
    };
  }
}

function bundleOf(input: Input): string {
  return isMetered(input) ? `${input.client}/${input.message.domain}` : input.topic;
}
