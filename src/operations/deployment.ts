import type { Admin } from '../broker/admin.ts';
import type { Broker, Reader } from '../broker/broker.ts';
import type { InputRecord } from '../broker/records.ts';
import type { Message } from '../catalog/model.ts';
import type { Topic, Topology } from '../catalog/topology.ts';
import type { Clock } from '../core/clock.ts';

/** One environment of a system, on its cluster: what every operation stands on. */
export interface Deployment {
  readonly topology: Topology;
  readonly broker: Broker;
  readonly admin: Admin;
  /** Shared by all reads, so that they need no connections of their own. */
  readonly reader: Reader;
  readonly clock: Clock;
  /** The payload as a handler would get it. It throws what a service would, with the schema path as `detail`. */
  decode(message: Message, topic: Topic, record: InputRecord): unknown;
}
