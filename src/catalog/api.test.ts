import { applyCatalog, connect, defineCatalog } from 'millrace';
import { connectInMemory, readBack } from 'millrace/testing';
import { expect, test } from 'vitest';

const document = { system: { code: 1, name: 'shop' } };

test.each([connect, applyCatalog, connectInMemory, readBack])(
  '$name says what to pass as the catalog',
  async (call) => {
    for (const [given, next] of [
      ['millrace.yaml', 'Pass `await loadCatalog(path)`'],
      [document, '`defineCatalog(object)`'],
      [undefined, 'from the generated file'],
      [Promise.resolve(defineCatalog(document)), 'It is a promise'],
    ]) {
      await expect(call(given, { env: 'dev' })).rejects.toMatchObject({
        code: 'invalid-option',
        next: expect.stringContaining(next),
      });
    }
  },
);
