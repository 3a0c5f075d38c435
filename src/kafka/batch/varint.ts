// Zigzag varints, by arithmetic rather than by shifts, which stop at 32 bits.

export function varintSize(value: number): number {
  if (value >= -64 && value < 64) return 1;
  let size = 1;
  for (let rest = value < 0 ? -2 * value - 1 : 2 * value; rest >= 0x80; rest = Math.floor(rest / 0x80)) size++;
  return size;
}

export function writeVarint(bytes: Buffer, start: number, value: number): number {
  let position = start;
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) bytes[position++] = (rest & 0x7f) | 0x80;
  bytes[position++] = rest;
  return position;
}
