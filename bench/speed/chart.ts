import { medianOf, type Results, shown } from './report.ts';

export interface Panel {
  readonly title: string;
  readonly results: Results;
}

const [WIDTH, LABELS, LONGEST_BAR, ROW] = [760, 230, 400, 24];
const STYLE = `text{font:13px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}rect{fill:#afb8c1}.ours{fill:#0969da}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}rect{fill:#57606a}.ours{fill:#4493f8}}`;

/** For each panel, a bar for every run's first figure. */
export function chart(panels: readonly Panel[]): string {
  const parts: string[] = [];
  let y = 0;
  for (const { title, results } of panels) {
    const [unit = ''] = Object.keys([...results.values()][0]?.[0] ?? {});
    const bars = [...results].map(([name, rounds]) => ({ name, value: medianOf(rounds, unit) }));
    const most = Math.max(...bars.map(({ value }) => value));
    y += ROW;
    parts.push(`<text class="title" x="0" y="${y}">${title} (${unit})</text>`);
    for (const { name, value } of bars) {
      const length = Math.max(1, Math.round((value / most) * LONGEST_BAR));
      y += ROW;
      parts.push(
        `<text x="${LABELS - 8}" y="${y}" text-anchor="end">${name}</text>`,
        `<rect class="${name.startsWith('millrace') ? 'ours' : ''}" x="${LABELS}" y="${y - 14}" width="${length}" height="18" rx="2"/>`,
        `<text x="${LABELS + length + 8}" y="${y}">${shown(value)}</text>`,
      );
    }
    y += ROW / 2;
  }
  const head = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" width="${WIDTH}" role="img">`;
  return [head, '<title>millrace beside its JVM peers</title>', `<style>${STYLE}</style>`, ...parts, '</svg>\n'].join(
    '\n',
  );
}
