/** A payload's bytes, before compression. Kafka's own default limit is 1 MiB. */
export const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;
/** Objects and arrays inside each other in a payload. */
export const MAX_PAYLOAD_DEPTH = 128;

/** The text of one schema file. */
export const MAX_SCHEMA_BYTES = 4 * 1024 * 1024;
/** Objects and arrays inside each other in a schema's text. */
export const MAX_SCHEMA_DEPTH = 200;
/** Values in one schema, together with the files that it refers to. */
export const MAX_SCHEMA_VALUES = 200_000;
/** Subschemas in one JSON Schema, which bounds the time to compile it. */
export const MAX_SUBSCHEMAS = 20_000;
/** Subschemas inside each other, with each `$ref` followed once. */
export const MAX_LINKED_DEPTH = 200;

export const TOO_DEEP = `is nested more than ${MAX_PAYLOAD_DEPTH} deep`;
export const TOO_LARGE = `is larger than ${MAX_PAYLOAD_BYTES} bytes`;

/** To compare two JSON Schemas in one direction. After that the verdict is `unknown`. */
export const MAX_COMPARE_MS = 5000;
