import { fileURLToPath } from 'node:url';

const BUILT = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_MEMORY = `data:text/javascript,process.on('exit', () => console.error('maxRSS', process.resourceUsage().maxRSS))`;

/** Node's arguments to run the compiled command, as users install it, so that it reports its memory when it ends. */
export function commandLine(args: readonly string[], cli = BUILT): string[] {
  return ['--import', REPORT_MEMORY, cli, ...args];
}

/** Peak resident bytes, from such a run's standard error. NaN for any other program's. */
export function peakMemoryIn(stderr: string): number {
  return Number(/^maxRSS (\d+)$/m.exec(stderr)?.[1]) * 1024;
}
