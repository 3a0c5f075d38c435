import type { Catalog, Consumption, Environment, Message, Scope } from './model.ts';
import type { Topic, TopicChoice } from './topic.ts';

export type { Topic, TopicChoice } from './topic.ts';

/** One message on one topic. Several inputs may share a status topic. */
export interface Input {
  readonly consumption: Consumption;
  readonly message: Message;
  readonly topic: string;
  readonly scope: Scope;
  /** Set on a per-client topic. */
  readonly client: string | undefined;
  /** Undefined where all versions share the topic. */
  readonly major: number | undefined;
  readonly retryTopic: string;
  readonly deadLetterTopic: string;
}

/** One consumer group of a service. */
export interface Subscription {
  readonly group: string;
  /** Unique within the service: with `groupPerClient` it ends in `-{client}`. */
  readonly purpose: string;
  /** Set with `groupPerClient`. */
  readonly client: string | undefined;
  readonly inputs: readonly Input[];
}

/** Every name that a catalog yields in one environment. */
export declare class Topology {
  constructor(catalog: Catalog, env: string);
  readonly catalog: Catalog;
  readonly environment: Environment;
  /** `{env}.{code}.{system}.`, with the last dot. */
  readonly prefix: string;
  /** Sorted by name, adopted ones included. */
  readonly topics: readonly Topic[];
  /** `system.configuration.updated` */
  readonly configurationTopic: string;
  /** `system.dead-letter.resolved` */
  readonly resolvedTopic: string;
  /** Every transactional id of the operator starts with this. */
  readonly operatorIdPrefix: string;
  topic(name: string): Topic | undefined;
  /** Throws if the catalog has no such topic. */
  topicOf(logicalName: string, choice: TopicChoice): string;
  /** The main topics of a message: of every scope, client and version, unless narrowed. */
  topicsOf(logicalName: string, only?: Partial<TopicChoice>): Topic[];
  retryTopicOf(topic: string): string;
  deadLetterTopicOf(topic: string): string;
  subscriptions(service: string): readonly Subscription[];
  /** Every consumer group of the system: services', outbox relays' and clients'. */
  groups(): { readonly name: string; readonly kind: 'service' | 'outbox' | 'client'; readonly owner: string }[];
  clientGroup(client: string, domain: string): string;
  /** The purpose is a subscription's, or `writer`. */
  transactionalId(service: string, purpose: string, instance: string | number): string;
  outboxTransactionalId(service: string): string;
  outboxGroup(service: string): string;
  /** The two ids that the operator is granted even on a cluster without prefixed ACLs. */
  operatorTransactionalId(purpose: 'dead-letters' | 'controls'): string;
}
