import { type Command, InvalidArgumentError } from 'commander';
import { withEnvironment } from '../shared-options.ts';

export function register(program: Command, _exporter: Command): void {
  withEnvironment(program.command('dev'))
    .description("run a local Apache Kafka with the catalog's topics, until interrupted")
    .option('--port <number>', "the broker's port (default: that of a local bootstrap in the catalog, else 9092)", port)
    .option('--dir <folder>', 'keep the data here from run to run (default: keep nothing)')
    .action(async (flags, command: Command) => {
      const { dev } = await import('./dev.ts');
      await dev({ ...flags, catalogNamed: command.getOptionValueSource('catalog') !== 'default' });
    });
}

function port(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('A port is a whole number, such as 9092.');
}
