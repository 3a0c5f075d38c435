import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { read } from './pages.ts';

const entries = Object.values(JSON.parse(read('package.json')).exports).flatMap(
  (entry) => entry['millrace-source'] ?? [],
);

test.each(entries)('all that %s exports has a doc comment', (entry) => {
  const lists = [...read(entry).matchAll(/^export (?:type )?\{([^}]*)\} from '(.*)';$/gm)];
  expect(lists).toHaveLength(read(entry).match(/^export /gm).length);
  const bare = lists.flatMap(([, names, path]) => {
    const documented = read(join(dirname(entry), path)).match(/(?<=\*\/\nexport (?:async )?\w+ )\w+/g) ?? [];
    return names.match(/\w+(?=\s*(,|$))/g).flatMap((name) => (documented.includes(name) ? [] : `${name} in ${path}`));
  });
  expect(bare).toEqual([]);
});
