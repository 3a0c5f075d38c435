import * as loading from './load.ts';
import type { CatalogTypes } from './types.ts';

// What users see of a catalog. The rest of the model is no promise, so that it can change with the catalog's keys.

/** A checked catalog, from {@link loadCatalog}, {@link defineCatalog} or the file that `millrace generate` writes. */
export interface Catalog<Types extends CatalogTypes = CatalogTypes> {
  readonly system: { readonly code: string; readonly name: string; readonly owner: string | undefined };
  /** By logical name: commands, events, every command's outcomes, and the built-in messages. */
  readonly messages: ReadonlyMap<string, CatalogMessage>;
  /** Plain JSON for `defineCatalog`: schemas and glossary in place, `${VAR}` unexpanded, literal secrets left out. */
  toDocument(): Record<string, unknown>;
  /** Never set: it carries a generated catalog's types to `connect`. */
  readonly types?: Types;
}

/** A command, with the logical names of the events that answer it, or an event. */
export type CatalogMessage = { readonly name: string; readonly description: string | undefined } & (
  | { readonly intent: 'events' }
  | {
      readonly intent: 'commands';
      readonly outcomes: { readonly result: string; readonly failed: string; readonly accepted: string | undefined };
    }
);

/**
 * Reads and checks a catalog, with the schema and glossary files that it names. The default is `millrace.yaml`.
 *
 * @example const catalog = await loadCatalog('millrace.yaml');
 * @throws MillraceError `catalog-unreadable`, or `catalog-invalid` with every problem and its place
 */
export function loadCatalog(path?: string | URL): Promise<Catalog> {
  return loading.loadCatalog(path);
}

/**
 * A catalog from a plain object with the keys of millrace.yaml, its schemas and glossary in place. It reads no file.
 * Paths under `tls` are relative to the working directory.
 *
 * @throws MillraceError `catalog-invalid` with every problem
 */
export function defineCatalog<Types extends CatalogTypes = CatalogTypes>(document: object): Catalog<Types> {
  return loading.defineCatalog(document) as Catalog as Catalog<Types>;
}
