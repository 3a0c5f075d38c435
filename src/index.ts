export { applyCatalog } from './apply-catalog.ts';
export type { SaslOptions, TlsOptions } from './broker/connection.ts';
export { defineCatalog, loadCatalog } from './catalog/load.ts';
export type { Catalog } from './catalog/model.ts';
export type { CatalogTypes } from './catalog/types.ts';
export { type ConnectOptions, connect } from './connect.ts';
export { MillraceError } from './core/errors.ts';
export type { Logger } from './core/logger.ts';
export { Failure, Reject, RetryAfter, Unavailable } from './core/verdicts.ts';
export type { Client, Context, MessageContext, Service, System } from './service/api.ts';
export { OutcomeUnknown } from './service/draft.ts';
export type {
  HandlerOptions,
  PublishOptions,
  Receipt,
  RequestOptions,
  SendOptions,
  ServiceOptions,
  StartOptions,
  StopOptions,
} from './service/options.ts';
