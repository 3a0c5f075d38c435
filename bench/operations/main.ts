// `npm run bench:operations [-- scanning|dead-letters]`: the operator's commands on a large system.
import { cpus, loadavg } from 'node:os';
import { startKafka } from 'millrace/testing';
import { deadLetters } from './dead-letters.ts';
import { scanning } from './scanning.ts';

const PARTS = new Map([
  ['scanning', scanning],
  ['dead-letters', deadLetters],
]);

const chosen = [...PARTS].filter(([name]) => name === (process.argv[2] ?? name));
if (chosen.length === 0) {
  console.error(`Choose ${[...PARTS.keys()].join(' or ')}.`);
  process.exit(1);
}
const kafka = await startKafka();
try {
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[0]?.toFixed(1)}`);
  for (const [name, run] of chosen) {
    if (await run(kafka.bootstrap)) continue;
    console.error(`${name} missed its target.`);
    process.exitCode = 1;
  }
} finally {
  await kafka.stop();
}
