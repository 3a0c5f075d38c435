#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { MillraceError } from '../core/errors.ts';
import * as catalog from './catalog/commands.ts';
import * as cluster from './cluster/commands.ts';
import * as webConsole from './console/commands.ts';
import * as contracts from './contracts/commands.ts';
import * as local from './local/commands.ts';
import * as operations from './operations/commands.ts';
import { say } from './output.ts';

const { version, description } = createRequire(import.meta.url)('../../package.json');
const program = new Command('millrace').description(description).version(version);
const exporter = new Command('export').description("write the catalog in another tool's format");

// Each area only declares its commands here, and imports what they need when one runs, so that `--help` is instant.
const AREAS = {
  'Write and check a catalog:': [catalog, contracts],
  'Set up a cluster:': [local, cluster],
  'Operate a running system:': [operations, webConsole],
};
for (const [heading, areas] of Object.entries(AREAS)) {
  program.commandsGroup(heading);
  for (const area of areas) area.register(program, exporter);
}
program.commandsGroup('Other:').addCommand(exporter).helpCommand(true);

// `millrace topics | head` closes the pipe early, which is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof MillraceError)) throw error;
  say(`error: ${error.message} [${error.code}]`);
  process.exitCode = 1;
}
