/** A name without case or accents, as people type it: `goteborg` for Göteborg. */
export function fold(name: string): string {
  return name.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase().trim();
}
