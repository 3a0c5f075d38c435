import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MillraceError } from '../core/errors.ts';

export interface PageFiles {
  /** By URL path. No path from a request ever reaches the file system. */
  readonly files: ReadonlyMap<string, { readonly type: string; readonly body: Buffer }>;
  /** The Content-Security-Policy under which they run. */
  readonly policy: string;
}

// Both are two folders up from this file, in the source tree and in the package.
const ASSETS = fileURLToPath(new URL('../../assets/console', import.meta.url));
const COMPILED = fileURLToPath(new URL('../../dist/console/page', import.meta.url));
const LIBRARIES = ['preact', 'preact/hooks', 'preact/jsx-runtime'];
const JAVASCRIPT = 'text/javascript; charset=utf-8';
const TYPES: Readonly<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.js': JAVASCRIPT,
};

export function readPageFiles(): PageFiles {
  if (!existsSync(join(COMPILED, 'main.js'))) {
    throw new MillraceError('page-missing', "The console's page has not been compiled.", {
      next: 'Run `npm run build` in the millrace checkout.',
    });
  }
  const files = new Map([...filesIn(ASSETS, '/'), ...filesIn(COMPILED, '/page/')]);
  const { resolve } = createRequire(import.meta.url);
  for (const name of LIBRARIES) files.set(`/lib/${name}.js`, { type: JAVASCRIPT, body: readFileSync(resolve(name)) });
  const index = files.get('/index.html') as { type: string; body: Buffer };
  // An import map can only be inline, so the policy names it by its digest. A parser reads every line end as \n.
  const importMap = /<script type="importmap">(.*?)<\/script>/s.exec(index.body.toString())?.[1] ?? '';
  const digest = createHash('sha256').update(importMap.replaceAll('\r\n', '\n')).digest('base64');
  const policy = [
    "default-src 'none'",
    `script-src 'self' 'sha256-${digest}'`,
    ...["style-src 'self'", "img-src 'self'", "connect-src 'self'"],
    ...["base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"],
    ...["require-trusted-types-for 'script'", "trusted-types 'none'"],
  ];
  return { files: files.set('/', index), policy: policy.join('; ') };
}

function filesIn(folder: string, base: string): [string, { type: string; body: Buffer }][] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).flatMap((name) => {
    const type = TYPES[extname(name)];
    return type ? [[base + name.replaceAll(sep, '/'), { type, body: readFileSync(join(folder, name)) }]] : [];
  });
}
