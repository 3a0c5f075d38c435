import { expect, test } from 'vitest';
import { JsonCodec } from '../schema/json/codec.ts';
import { loadSchema } from './schema-files.ts';

function load(files, source = Object.keys(files)[0]) {
  return loadSchema(source, 'millrace.yaml', (path) => {
    if (!(path in files)) throw new Error('there is no such file');
    return typeof files[path] === 'string' ? files[path] : JSON.stringify(files[path]);
  });
}

test('references cross files, formats and drafts, in circles too, and the result stands alone', () => {
  const schema = load({
    'schemas/order.json': {
      $schema: 'http://json-schema.org/draft-07/schema#',
      $id: 'https://example.com/order.json',
      type: 'object',
      properties: { total: { $ref: 'common/types.yaml#/$defs/money' }, parent: { $ref: 'common/types.yaml#link' } },
    },
    'schemas/common/types.yaml': `$defs:
      money: { type: [integer, null] }
      link: { $anchor: link, $ref: ../order.json }`,
  });
  const codec = new JsonCodec(schema.definition);
  expect(codec.encode({ total: null, parent: { total: 5 } })).toBe('{"total":null,"parent":{"total":5}}');
  expect(() => codec.encode({ parent: { parent: { total: '5' } } })).toThrow(
    expect.objectContaining({ instancePath: '/parent/parent/total' }),
  );
  expect(load({}, schema.definition)).toEqual(schema);
});

const aliases = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join('\n');
test.each([
  [{ 'a.json': { $ref: 'b.json' } }, 'Cannot read b.json: there is no such file'],
  [{ 'a.json': { $ref: '#/$defs/nope' } }, 'There is no schema at "#/$defs/nope"'],
  [{ 'a.json': { $ref: 'https://example.com/b.json' } }, 'Schemas are never fetched'],
  [{ 'a.json': '{\n  "type": "object",\n}' }, /a.json is not valid JSON: .*line 3,? column 1/],
  [{ 'a.json': '['.repeat(100_000) + ']'.repeat(100_000) }, 'nested more than 200 deep'],
  [{ 'a.yaml': '&top { not: *top }' }, 'follows no finished anchor'],
  [{ 'a.yaml': `a0: &a0 [1]\n${aliases}` }, 'more than 500,000 values'],
  [{ 'a.yaml': 'type: object\ntype: string' }, 'a.yaml, line 2, column 1: This key is already on line 1'],
  [{ 'a.yaml': '' }, 'is not a mapping of keywords'],
  [{ 'a.avsc': '"string"' }, 'does not describe an Avro record'],
  [{ 'a.proto': '' }, 'Name a .json, .yaml or .avsc file'],
])('case %# is refused with its cause', (files, expected) => {
  expect(() => load(files)).toThrow(expected);
});
