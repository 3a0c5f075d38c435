/** Whether a declared value is the one that the broker reports, which it does in its own spelling. */
export function sameConfigValue(declared: string, reported: string): boolean {
  return declared === reported || canonical(declared) === canonical(reported);
}

function canonical(value: string): string {
  const text = value.trim();
  // Not through Number: Kafka's longs have more digits than a double holds.
  if (/^[+-]?\d+$/.test(text)) return BigInt(text).toString();
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return String(Number(text));
  if (/^(true|false)$/i.test(text)) return text.toLowerCase();
  return text
    .split(',')
    .map((entry) => entry.trim())
    .sort()
    .join(',');
}
