import type { Command } from 'commander';

export function register(_program: Command, _exporter: Command): void {}
