import type { Contract } from '../schema/schema.ts';
import type { CatalogTypes } from './types.ts';

export type Scope = 'public' | 'internal';
export type Codec = 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';

/** A checked catalog, with every default filled in. Durations are in milliseconds and sizes in bytes. */
export interface Catalog<Types extends CatalogTypes = CatalogTypes> {
  readonly system: { readonly code: string; readonly name: string; readonly owner: string | undefined };
  readonly environments: ReadonlyMap<string, Environment>;
  readonly domains: ReadonlyMap<string, Domain>;
  /** By logical name: commands, events, every command's outcomes, and the built-in messages. */
  readonly messages: ReadonlyMap<string, Message>;
  readonly services: ReadonlyMap<string, ServiceEntry>;
  readonly clients: ReadonlyMap<string, ClientEntry>;
  /** Never set: it carries a generated catalog's types to `connect`. */
  readonly types?: Types;
}

export interface Environment {
  readonly name: string;
  readonly brokers: number;
  readonly replicas: number;
  readonly groupPrefix: string;
}

export interface Limit {
  readonly rps?: number | undefined;
  readonly daily?: number | undefined;
}

export interface Domain {
  readonly name: string;
  readonly constrained: boolean;
  readonly owner: string | undefined;
  /** The provider's limit, which the clients' limits may not exceed together. */
  readonly limit: Limit;
  readonly timeZone: string;
  readonly groupPerClient: boolean;
}

export interface RetryPolicy {
  /** In all, counting the first. */
  readonly attempts: number;
  readonly delay: number;
  readonly factor: number;
  readonly maxDelay: number;
  readonly ordered: boolean;
}

interface MessageBase {
  /** `domain.entity.action` */
  readonly name: string;
  readonly domain: string;
  readonly entity: string;
  readonly action: string;
  readonly description: string | undefined;
  readonly scopes: readonly Scope[];
  /** A command's request, or an event's body. */
  readonly payload: Contract;
  /** The payload field that is the record key. Without one, the message id is. */
  readonly key: string | undefined;
  readonly retry: RetryPolicy;
  readonly dedupWindow: number;
  readonly framing: 'bare' | 'confluent';
}

export interface Command extends MessageBase {
  readonly intent: 'commands';
  /** Logical names of the events that answer it. */
  readonly outcomes: { readonly result: string; readonly failed: string; readonly accepted: string | undefined };
}

export interface Event extends MessageBase {
  readonly intent: 'events';
  /** Set on an outcome, with the logical names of the commands that it answers. */
  readonly outcome: { readonly kind: 'result' | 'failed' | 'accepted'; readonly of: readonly string[] } | undefined;
}

export type Message = Command | Event;

/** An entry under `handles` or `subscribes`. */
export interface Consumption {
  readonly name: string;
  readonly purpose: string;
  /** An adopted group's whole name. */
  readonly group: string | undefined;
  readonly from: 'earliest' | 'latest';
  /** The message's policy with this entry's overrides. */
  readonly retry: RetryPolicy;
}

export interface ServiceEntry {
  readonly name: string;
  readonly handles: readonly Consumption[];
  readonly subscribes: readonly Consumption[];
  readonly sends: readonly string[];
  readonly publishes: readonly string[];
  readonly instances: number | undefined;
}

export interface ClientEntry {
  readonly name: string;
  /** Logical names of the commands it may send and the events it may read, its commands' outcomes included. */
  readonly uses: ReadonlySet<string>;
  /** By constrained domain; every one that it uses has an entry. */
  readonly limits: ReadonlyMap<string, Limit>;
}
