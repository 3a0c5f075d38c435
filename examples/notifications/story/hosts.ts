import { readFileSync } from 'node:fs';
import type { Child } from '../../support/processes.ts';
import { check, heading, say, table } from '../../support/report.ts';
import { transactionalIds } from './broker-view.ts';
import type { Centre } from './centre.ts';

export async function sideBySide({ run, databases, notifyAll, allStored }: Centre): Promise<void> {
  heading('Two hosts work side by side');
  const byHost = 'select host, count(*)::int from notifications group by host order by host';
  // The first host to join has every partition, until the group has rebalanced.
  const shares = await run.until('both hosts to have work', async () => {
    await notifyAll();
    await allStored();
    const rows = await databases.dispatcher.rows<{ host: number; count: number }>(byHost);
    return rows.length > 1 ? rows : undefined;
  });
  table(
    ['host', 'notifications'],
    shares.map(({ host, count }) => [host, count]),
  );
}

export async function expiredIds({ run, bootstrap, notifyAll, allStored, allDelivered }: Centre): Promise<void> {
  heading("Nothing is lost after the producers' ids have expired");
  if (run.options.bootstrap) return say('Skipped: this needs a broker that forgets idle ids within seconds.');
  const known = async (): Promise<number> => (await transactionalIds(bootstrap)).length;
  await notifyAll();
  await allStored();
  const before = await known();
  await allDelivered();
  await run.until('the ids to expire', async () => (await known()) === 0);
  say(`Nothing is sent until the broker has forgotten every transactional id. It had ${before}.`);
  await notifyAll();
  await allDelivered();
  check(before > 0 && (await known()) > 0, 'The same processes took new ids, and the next mail was delivered.');
}

export async function twin({ run, hosts, startHost, notifyAll, allStored }: Centre): Promise<void> {
  heading('A second process with the same id is fenced');
  say('By mistake, a third process starts as host 1.');
  const twins = [hosts[1], startHost('host-1-again', 1, true)];
  let fenced: { process: Child; code: number | string } | undefined;
  for (const process of twins) {
    void process.exited.then((code) => {
      fenced ??= { process, code };
    });
  }
  await twins[1]?.ready;
  const { process, code } = await run.until('one of the two to give up', async () => {
    await notifyAll();
    await allStored();
    return fenced;
  });
  const reason = /Another process uses the transactional id [\w.]+/.exec(readFileSync(process.log, 'utf8'));
  check(code === 1 && reason, `The two fenced each other until one ended: "${reason}"`);
}
