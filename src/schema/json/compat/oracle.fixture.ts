import { Ajv2020 } from 'ajv/dist/2020.js';
import { Fault } from '../../invalid-payload.ts';
import { JsonCodec } from '../codec.ts';

// Without `allErrors`, ajv skips `contains` on an empty array under `prefixItems`.
const ajv = new Ajv2020({
  allErrors: true,
  strict: false,
  validateSchema: false,
  meta: false,
  code: { optimize: false },
});
// No schema here needs this tracking, whose code can throw.
ajv.opts.unevaluated = false;

function succeeds(work) {
  try {
    work();
    return true;
  } catch (thrown) {
    if (thrown instanceof Fault) return false;
    throw thrown;
  }
}

export function writes(definition) {
  const codec = new JsonCodec(definition);
  return (value) => succeeds(() => codec.encode(value));
}

export function reads(definition) {
  const codec = new JsonCodec(definition);
  return (value) => succeeds(() => codec.decode(Buffer.from(JSON.stringify(value))));
}

/** ajv on the schema as it was written, with none of our code in between. */
export function validates(definition) {
  const validate = ajv.compile(definition);
  ajv.removeSchema();
  return (value) => validate(value);
}
