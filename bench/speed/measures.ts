import { cpus } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { Behaviour, Contender, Process } from './contender.ts';
import type { Run, Stage } from './stage.ts';

/** One run's figures, by the heading that they are printed under. */
export type Figures = Readonly<Record<string, number>>;

/** How many inputs the group had committed at a moment. */
export interface Sample {
  readonly at: number;
  readonly done: number;
}

/** Works off the stage's backlog. The warm rate is that of the second half. */
export async function throughput(
  stage: Stage,
  contender: Contender,
  behaviour: Behaviour = {},
  replicas = 1,
): Promise<Figures> {
  const run = await stage.nextRun();
  const processes = Array.from({ length: replicas }, () => contender.start(stage, run, behaviour));
  const figures = await using(processes, async () => {
    let before: MachineTime | undefined;
    const samples = await progress(stage, run, processes, ({ done }) => {
      if (done > 0) before ??= machineTime();
    });
    const [half, last] = [samples.findLast(({ done }) => done <= stage.count / 2), samples.at(-1)] as [Sample, Sample];
    const began = Math.min(...processes.map(({ beganAt = Number.POSITIVE_INFINITY }) => beganAt));
    const halfway = samples.find(({ done }) => done === half.done) as Sample;
    return {
      'messages/s': (stage.count / (last.at - began)) * 1000,
      'warm messages/s': ((stage.count - half.done) / (last.at - Math.max(began, halfway.at))) * 1000,
      'CPU s': processes.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0),
      '% of the machine': busySince(before as MachineTime),
      'peak MB': Math.max(...processes.map(({ peakMegabytes }) => peakMegabytes)),
    };
  });
  await stage.verify();
  return figures;
}

type MachineTime = Readonly<Record<'busy' | 'idle', number>>;

/** Of all cores and programs, the brokers included. */
function machineTime(): MachineTime {
  let [busy, idle] = [0, 0];
  for (const { times } of cpus()) [busy, idle] = [busy + times.user + times.nice + times.sys, idle + times.idle];
  return { busy, idle };
}

function busySince(before: MachineTime): number {
  const now = machineTime();
  const [busy, idle] = [now.busy - before.busy, now.idle - before.idle];
  return (100 * busy) / (busy + idle);
}

/** Samples the committed offsets until all the input is done. */
export async function progress(
  stage: Stage,
  { group }: Run,
  processes: readonly Process[],
  each?: (sample: Sample) => void,
): Promise<Sample[]> {
  const places = await stage.places();
  const samples: Sample[] = [];
  for (let done = 0; done < stage.count; ) {
    await delay(stage.count > 10_000 ? 50 : 10);
    for (const process of processes) process.requireRunning();
    const offsets = await stage.rig.broker.committedOffsets(group, places, { stable: false });
    done = offsets.reduce((sum, committed) => sum + (committed?.offset ?? 0), 0);
    samples.push({ at: Date.now(), done });
    each?.(samples.at(-1) as Sample);
  }
  return samples;
}

/** From a send to its committed result, at 200 a second on the stage's last topic, after twice as many of the same. */
export async function latency(stage: Stage, process: Process, samples: number): Promise<Figures> {
  await ready(process);
  const topics = [stage.inputs.at(-1), stage.outputs.at(-1)] as string[];
  const all: number[] = JSON.parse(await stage.drive('latencies', topics, { count: 3 * samples }));
  const warm = all.slice(-samples);
  return { 'median ms': quantile(warm, 0.5), 'p99 ms': quantile(warm, 0.99) };
}

export async function ready(process: Process): Promise<void> {
  for (; !process.isReady; await delay(50)) process.requireRunning();
}

export async function using<Value>(
  processes: readonly Process[],
  work: () => Promise<Value>,
  signal?: NodeJS.Signals,
): Promise<Value> {
  try {
    return await work();
  } finally {
    await Promise.all(processes.map((process) => process.stop(signal)));
  }
}

export function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] as number;
}
