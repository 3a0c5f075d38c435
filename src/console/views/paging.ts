export interface Page<Row> {
  readonly rows: readonly Row[];
  /** Counts from 1. */
  readonly number: number;
  readonly size: number;
  readonly total: number;
}

/** A link to a page that has since emptied leads to the last one. */
export function pageOf<Item>(items: readonly Item[], wanted: string | null, size = 50): Page<Item> {
  const last = Math.max(1, Math.ceil(items.length / size));
  const number = Math.min(Math.max(1, Math.trunc(Number(wanted)) || 1), last);
  return { rows: items.slice((number - 1) * size, number * size), number, size, total: items.length };
}

export function mapPage<Item, Row>(page: Page<Item>, toRow: (item: Item) => Row): Page<Row> {
  return { ...page, rows: page.rows.map(toRow) };
}

/** Whether some texts together hold every word of a search, in any case. */
export function searchFor(typed: string | null): (...texts: readonly (string | undefined)[]) => boolean {
  const words = (typed ?? '').toLowerCase().split(/\s+/);
  return (...texts) => {
    const whole = texts.join(' ').toLowerCase();
    return words.every((word) => whole.includes(word));
  };
}
