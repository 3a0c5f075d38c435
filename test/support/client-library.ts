import { writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const LIBRARY = '@platformatic/kafka';
/** All that millrace imports. The library's own clients and registries take half of its loading time. */
const PARTS = ['errors', 'network/index', 'protocol/index', 'apis/index'];

/**
 * Gives the programs under `folder` those parts of the client library as one file, since tests start about a hundred
 * processes. The tests' own process, the examples, the chaos runs and the package check load it as installed.
 */
export async function bundleClientLibrary(folder: string): Promise<void> {
  const target = join(folder, 'node_modules', LIBRARY);
  await build({
    stdin: {
      contents: PARTS.map((part) => `export * from './${part}.js';`).join('\n'),
      resolveDir: dirname(createRequire(import.meta.url).resolve(LIBRARY)),
    },
    outfile: join(target, 'index.js'),
    bundle: true,
    format: 'esm',
    platform: 'node',
    // millrace loads the first anyway, and the others look for files or built-in modules as they run.
    external: ['ajv', 'debug', '@platformatic/wasm-utils'],
  });
  await writeFile(join(target, 'package.json'), JSON.stringify({ type: 'module', exports: './index.js' }));
}
