import type { Command } from 'commander';
import { withCatalog } from '../shared-options.ts';

export function register(program: Command, _exporter: Command): void {
  withCatalog(program.command('generate'))
    .description('write the typed catalog for TypeScript')
    .option('--out <path>', 'a file, a folder, or - for standard output; default: beside the catalog')
    .option('--check', 'write nothing, and fail if the file is not up to date')
    .action(async (flags) => (await import('./generate.ts')).generateCommand(flags));
}
