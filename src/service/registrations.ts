import { CONFIGURATION_UPDATE } from '../catalog/built-in.ts';
import { messageNamed } from '../catalog/lookup.ts';
import { MillraceError } from '../core/errors.ts';
import { checkOptions } from '../core/known-options.ts';
import { young } from '../core/young.ts';
import type { BatchRule } from '../engine/index.ts';
import { BATCH_OPTIONS, type BatchContext, type BatchOptions, batched, splitBatchOptions } from './batches.ts';
import type { HandlerContext } from './context.ts';
import { EntityHost, type EntityOwner } from './entities/entity-host.ts';
import type { StateConverters } from './entities/state-format.ts';
import { TableHost } from './entities/table.ts';
import { type Handler, type HandlerFunction, Handlers, type UntypedHandlerOptions } from './handlers.ts';
import { Middlewares } from './middleware.ts';
import { allowedForService } from './permissions.ts';
import type { ServiceParts } from './start-up.ts';
import { Scheduler } from './time/scheduler.ts';

export type BatchFunction = (items: { body: never; ctx: HandlerContext }[], ctx: BatchContext) => unknown;
export type UntypedBatchOptions = UntypedHandlerOptions & BatchOptions;

/** The handlers, entities, tables and middleware of one service, checked against its catalog entry. */
export class Registrations {
  readonly scheduler: Scheduler;
  readonly middlewares = new Middlewares<HandlerContext>();
  readonly #owner: EntityOwner;
  readonly #handlers: Handlers;
  readonly #entities = new Map<string, EntityHost>();
  /** All that the catalog declares, so that a handler may be the first to ask for one. */
  readonly #tables: ReadonlyMap<string, TableHost>;

  constructor(owner: EntityOwner) {
    const { topology } = owner.platform;
    this.scheduler = new Scheduler(owner);
    this.#owner = owner;
    this.#handlers = new Handlers(topology.catalog);
    this.#tables = new Map(
      topology.tables(owner.entry.name).map((table) => [table.message.name, new TableHost(owner, table)]),
    );
  }

  add(
    role: 'handles' | 'subscribes',
    name: string,
    run: HandlerFunction,
    options?: UntypedHandlerOptions,
    batch?: BatchRule,
  ): void {
    const message = allowedForService(this.#owner.platform.topology.catalog, this.#owner.entry, role, name);
    const entity = this.#entityOf(name);
    if (entity !== undefined) {
      throw new MillraceError('not-allowed', `The catalog says that ${name} goes to the entity ${entity}.`, {
        next: `Call service.entity('${entity}').${role === 'handles' ? 'handle' : 'on'}('${name}', …).`,
      });
    }
    this.#owner.lifecycle.requireStopped(`add a handler for ${name}`);
    this.#handlers.add(message, run, options, batch);
  }

  addBatch(role: 'handles' | 'subscribes', name: string, handler: BatchFunction, options?: UntypedBatchOptions): void {
    const hasResults = role === 'handles';
    const known = { ...BATCH_OPTIONS, unknownVersion: true, upgrade: true, downgrade: true } as const;
    checkOptions(hasResults ? 'handleBatch' : 'onBatch', options, known);
    const { batch, others } = splitBatchOptions(options);
    const itemOf = (body: never, ctx: HandlerContext) => young({ body, ctx });
    const run = batched(handler, { name, logger: this.#owner.logger, hasResults, itemOf });
    this.add(role, name, run, others, batch);
  }

  entity(name: string, options: StateConverters | undefined): EntityHost {
    const entity = this.#entities.get(name) ?? this.#addEntity(name);
    if (options !== undefined) entity.configure(options);
    return entity;
  }

  table(name: string, options: Pick<StateConverters, 'upgrade'> | undefined): TableHost {
    const { platform, entry } = this.#owner;
    const table = this.#tables.get(messageNamed(platform.topology.catalog, name).name);
    if (!table) {
      throw new MillraceError(
        'not-allowed',
        `The catalog does not say that the service ${entry.name} has the table ${name}.`,
        {
          next: `Add it to services.${entry.name}.tables.`,
        },
      );
    }
    if (options !== undefined) table.configure(options);
    return table;
  }

  has(message: string): boolean {
    const entity = this.#entityOf(message);
    const handlers = entity === undefined ? this.#handlers : this.#entities.get(entity)?.handlers;
    return handlers?.get(message) !== undefined;
  }

  /** Throws unless the service has all that its catalog entry needs. */
  requireComplete(): void {
    this.#requireHandlers();
    const ofEntities = [...this.#entities.values()].flatMap(({ handlers, format }) => [handlers, format]);
    for (const part of [this.#handlers, ...ofEntities, ...this.#tables.values()]) part.requireConverters();
  }

  parts(): Omit<ServiceParts, 'host' | 'controls'> {
    return {
      handlers: this.#handlers,
      entities: [...this.#entities.values()],
      tables: [...this.#tables.values()],
      scheduler: this.scheduler,
      withMiddleware: this.#withMiddleware,
    };
  }

  #requireHandlers(): void {
    const { name, handles, subscribes, external } = this.#owner.entry;
    if (external) {
      const next = `Remove "external" from services.${name}.`;
      throw new MillraceError('not-allowed', `The catalog says that millrace does not run the service ${name}.`, {
        next,
      });
    }
    const lackingCall = (call: string, message: string): string | [] => {
      const entity = this.#entityOf(message);
      return this.has(message) ? [] : `${entity === undefined ? '' : `entity('${entity}').`}${call}('${message}', …)`;
    };
    const lacking = [
      ...handles.flatMap((one) => lackingCall('handle', one.name)),
      ...subscribes.flatMap((one) => lackingCall('on', one.name)),
      ...this.scheduler.lacking(),
    ];
    if (lacking.length === 0 || this.#owner.platform.isLenient) return;
    throw new MillraceError('handler-missing', `The service ${name} lacks handlers that its catalog entry promises.`, {
      next: `Call ${lacking.join(' and ')} before start(), or change services.${name}.`,
    });
  }

  /** millrace's own handler gets none: a user's middleware must not keep an operator from pausing a client. */
  readonly #withMiddleware = <Any extends Pick<Handler, 'run'> & Partial<Handler>>(handler: Any): Any =>
    handler.message?.name === CONFIGURATION_UPDATE ? handler : { ...handler, run: this.middlewares.wrap(handler.run) };

  #addEntity(name: string): EntityHost {
    const topology = this.#owner.platform.topology.entity(this.#owner.entry.name, name);
    if (!topology.declared) throw new MillraceError('unknown-entity', `The entity ${name} is millrace's own.`);
    this.#owner.lifecycle.requireStopped(`add the entity ${name}`);
    const entity = new EntityHost(this.#owner, topology);
    this.#entities.set(name, entity);
    return entity;
  }

  /** The entity that the catalog sends a message to. */
  #entityOf(message: string): string | undefined {
    return [...this.#owner.entry.entities.values()].find(({ on }) => on.has(message))?.name;
  }
}
