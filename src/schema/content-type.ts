export const JSON_TYPE = 'application/json';
export const AVRO_TYPE = 'application/vnd.apache.avro+binary';

const JSON_SPELLINGS = /^\s*application[/.]([\w.-]+\+)?json\s*(;|$)/i;
const AVRO_SPELLINGS = /^\s*(application[/.](vnd\.apache\.)?avro(\+binary)?|avro[/.]binary)\s*(;|$)/i;

/** Which of the two content types a header means, if either. Parameters such as `charset` are ignored. */
export function contentTypeIn(header: string): string | undefined {
  if (JSON_SPELLINGS.test(header)) return JSON_TYPE;
  return AVRO_SPELLINGS.test(header) ? AVRO_TYPE : undefined;
}
