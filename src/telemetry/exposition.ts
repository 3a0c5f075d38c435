export type Labels = Readonly<Record<string, string>>;

/** A counter's or a gauge's series. */
export interface Cell {
  value: number;
}

/** A histogram's series. */
export class Histogram {
  readonly bounds: readonly number[];
  /** Not cumulative. The last is for what exceeds every bound. */
  readonly counts: number[];
  sum = 0;

  constructor(bounds: readonly number[]) {
    this.bounds = bounds;
    this.counts = Array.from({ length: bounds.length + 1 }, () => 0);
  }

  observe(value: number): void {
    let index = 0;
    while (index < this.bounds.length && value > (this.bounds[index] as number)) index++;
    (this.counts[index] as number)++;
    this.sum += value;
  }
}

/** Gives the series with these labels. That costs a string, so a hot path keeps what it was given. */
export type Metric<Series> = (labels: Labels) => Series;

/** Some metrics, and their values in Prometheus' text format. */
export class Exposition {
  readonly #families: { name: string; type: string; help: string; series: Map<string, Cell | Histogram> }[] = [];

  counter(name: string, help: string): Metric<Cell> {
    return this.#add(name, 'counter', help, () => ({ value: 0 }));
  }

  gauge(name: string, help: string): Metric<Cell> {
    return this.#add(name, 'gauge', help, () => ({ value: 0 }));
  }

  histogram(name: string, help: string, bounds: readonly number[]): Metric<Histogram> {
    return this.#add(name, 'histogram', help, () => new Histogram(bounds));
  }

  /** @param shared labels for every series */
  render(shared: Labels): string {
    const lines: string[] = [];
    const common = pairsOf(shared);
    for (const { name, type, help, series } of this.#families) {
      if (series.size > 0) lines.push(`# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`);
      for (const [own, one] of series) {
        const sample = (suffix: string, value: number, extra = ''): void => {
          lines.push(`${name}${suffix}{${[common, own, extra].filter(Boolean).join(',')}} ${value}\n`);
        };
        if (one instanceof Histogram) {
          let total = 0;
          for (const [index, count] of one.counts.entries()) {
            total += count;
            sample('_bucket', total, `le="${one.bounds[index] ?? '+Inf'}"`);
          }
          sample('_sum', one.sum);
          sample('_count', total);
        } else sample('', one.value);
      }
    }
    return lines.join('');
  }

  #add<Series extends Cell | Histogram>(name: string, type: string, help: string, make: () => Series): Metric<Series> {
    const series = new Map<string, Series>();
    this.#families.push({ name, type, help, series });
    return (labels) => {
      const key = pairsOf(labels);
      if (!series.has(key)) series.set(key, make());
      return series.get(key) as Series;
    };
  }
}

function pairsOf(labels: Labels): string {
  const escaped = (value: string): string => value.replace(/["\\\n]/g, (one) => (one === '\n' ? '\\n' : `\\${one}`));
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${escaped(value)}"`)
    .join(',');
}
