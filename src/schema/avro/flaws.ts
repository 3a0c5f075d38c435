import { MillraceError } from '../../core/errors.ts';
import type { Flaw } from '../finding.ts';
import { Fault } from '../invalid-payload.ts';
import { parseAvro } from './parse.ts';
import { defaultBytes } from './writer.ts';

export function avroFlaws(definition: unknown): Flaw[] {
  const invalid = (message: string): Flaw[] => [{ severity: 'error', code: 'schema-invalid', message }];
  let owner = '';
  try {
    const { records, ignored } = parseAvro(definition);
    for (const { name, fields } of records) {
      for (const field of fields) {
        owner = `${name}.${field.name}`;
        if (field.default !== undefined) defaultBytes(field);
      }
    }
    const advice =
      'It belongs inside "type", on a type that it fits: { "type": "long", "logicalType": "timestamp-millis" }.';
    return ignored.map((at) => ({
      severity: 'warning',
      code: 'schema-ignored',
      message: `${at} is ignored. ${advice}`,
    }));
  } catch (thrown) {
    if (thrown instanceof Fault) return invalid(`The default of ${owner}${thrown.instancePath} ${thrown.problem}.`);
    if (thrown instanceof MillraceError) return invalid(thrown.message);
    throw thrown;
  }
}
