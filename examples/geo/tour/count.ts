import { check, heading, table } from '../../support/report.ts';
import { SERVICES } from '../services/index.ts';
import type { Platform } from './platform.ts';
import { count, tally } from './tally.ts';

const COLUMNS = ['sent', 'resent', 'answered', 'lost', 'duplicated'] as const;

export async function showCount(platform: Platform, since: number): Promise<void> {
  // With the services gone, no late duplicate can escape the count.
  await Promise.all(SERVICES.map(platform.stop));
  heading(`Read back from ${platform.bootstrap ? 'Kafka' : 'the in-memory broker'}`);
  const committed = await platform.readBack();
  const rows = tally(committed, since);
  const total = (column: (typeof COLUMNS)[number]): number => rows.reduce((sum, row) => sum + row[column], 0);
  table(
    ['command', ...COLUMNS],
    [...rows.map((row) => [row.command, ...COLUMNS.map((column) => row[column])]), ['total', ...COLUMNS.map(total)]],
  );
  const slow = [...committed.messages('isochrone.calculation.calculate'), ...committed.messages('vrp.solution.solve')];
  const acknowledged = count(
    slow.filter(({ timestamp }) => timestamp >= since),
    [...committed.messages('isochrone.calculation.accepted'), ...committed.messages('vrp.solution.accepted')],
  );
  check(acknowledged.lost === 0, `The ${acknowledged.sent} isochrone and vrp commands also got an \`accepted\`.`);
  check(
    rows.every(({ sent, lost, duplicated }) => sent > 0 && lost === 0 && duplicated === 0),
    `Each of the ${total('sent')} commands was answered exactly once.`,
  );
}
