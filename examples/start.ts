// `npm start [-- EXAMPLE] [--bootstrap HOST:PORT] [--serve]`
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { Run } from './support/run.ts';

const program = new Command('npm start --')
  .description('Runs an example system and checks its result.')
  .addArgument(new Argument('[example]').choices(['geo', 'shop', 'notifications']).default('geo'))
  .option('--bootstrap <host:port>', 'use this cluster in place of a local Kafka; plaintext, with no login')
  .option('--serve', 'geo only: keep running under steady traffic, with the web console')
  .option('--port <number>', "the console's port", parsePort, 7070)
  .showHelpAfterError()
  .parse();
const example: string = program.processedArgs[0];
const { bootstrap, serve = false, port } = program.opts<{ bootstrap?: string; serve?: boolean; port: number }>();
if (serve && example !== 'geo') program.error(`error: ${example} has no --serve. Only geo does.`);

// The example tells the story. The services' full logs go to files.
process.env.MILLRACE_LOG ??= 'error';
const out = relative('.', fileURLToPath(new URL(`../out/${example}`, import.meta.url)));
new Run({ bootstrap, serve, port, out }).perform(async (run) => {
  const { main }: { main(run: Run): Promise<void> } = await import(`./${example}/main.ts`);
  await main(run);
});

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Give a number from 1 to 65535.');
}
