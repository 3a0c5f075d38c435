import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MillraceError, messageOf } from '../core/errors.ts';
import { formatCount } from '../core/units.ts';
import { checkSchemas } from './check-schemas.ts';
import { buildCatalog } from './loading/build.ts';
import { readTextFile } from './loading/text-file.ts';
import { MAX_DEPTH, MAX_VALUES, treeOfValue } from './loading/tree.ts';
import { treeOfYaml } from './loading/yaml-tree.ts';
import type { Catalog } from './model.ts';
import { CatalogError, type Problem, sortProblems } from './problems.ts';
import type { ReadFile } from './schema-files.ts';

/** Reads and checks a catalog, with the schema and glossary files that it names. */
export async function loadCatalog(path: string | URL = 'millrace.yaml'): Promise<Catalog> {
  const file = typeof path === 'string' ? path : fileURLToPath(path);
  return parseCatalog(readCatalogText(file), file);
}

/** A catalog from YAML text. The files that it names are relative to `file`, and come through `read`. */
export function parseCatalog(text: string, file?: string, read: ReadFile = readTextFile): Catalog {
  const { catalog, problems } = inspectCatalog(text, file, read);
  return accept(catalog, problems);
}

/** A catalog from a plain object that holds its schemas and glossary. */
export function defineCatalog(document: object): Catalog {
  const tree = treeOfValue(document);
  if (!tree) {
    throw new MillraceError(
      'catalog-invalid',
      `The catalog is circular, nested more than ${MAX_DEPTH} deep, or has more than ${formatCount(MAX_VALUES)} values.`,
    );
  }
  const read = () => {
    throw new Error('a catalog that is given as an object must hold its schemas and glossary itself');
  };
  const problems: Problem[] = [];
  return accept(buildCatalog(tree, { file: undefined, directory: resolve(), read }, problems), problems);
}

/** Like {@link parseCatalog}, but it gives the problems in place of throwing them, with as much catalog as there is. */
export function inspectCatalog(
  text: string,
  file?: string,
  read: ReadFile = readTextFile,
): { catalog: Catalog | undefined; problems: Problem[] } {
  const problems: Problem[] = [];
  const tree = treeOfYaml(text, file, problems);
  const catalog = tree && buildCatalog(tree, { file, directory: resolve(dirname(file ?? '.')), read }, problems);
  return { catalog, problems: catalog ? [...problems, ...checkSchemas(catalog, 'validity')] : problems };
}

/** The whole model behind a catalog that a user has passed in. */
export function modelOf(catalog: unknown): Catalog {
  if (typeof (catalog as Partial<Catalog> | undefined)?.placeOf === 'function') return catalog as Catalog;
  throw new MillraceError('invalid-option', 'The first argument is not a catalog.', {
    next:
      catalog instanceof Promise
        ? 'It is a promise: write `await loadCatalog(…)`.'
        : 'Pass `await loadCatalog(path)`, `defineCatalog(object)`, or `catalog` from the generated file.',
  });
}

export function readCatalogText(file: string): string {
  try {
    return readTextFile(file);
  } catch (cause) {
    const missing = (cause as NodeJS.ErrnoException).code === 'ENOENT';
    const nearby = [file.replace(/\.yaml$/, '.yml'), join('..', file), join('../..', file)].find(existsSync);
    const elsewhere = nearby && `There is ${nearby}: name it with --catalog.`;
    throw new MillraceError('catalog-unreadable', `Cannot read the catalog ${file}: ${messageOf(cause)}.`, {
      next: missing
        ? (elsewhere ?? 'Name it with --catalog, or run `millrace init` to start one.')
        : 'A catalog is a YAML file of up to 2 MiB, saved as UTF-8.',
      cause,
    });
  }
}

function accept(catalog: Catalog | undefined, problems: readonly Problem[]): Catalog {
  if (!catalog || problems.some(({ severity }) => severity === 'error')) throw new CatalogError(problems);
  return { ...catalog, warnings: sortProblems(problems) };
}
