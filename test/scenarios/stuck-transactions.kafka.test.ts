import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Cluster, OLD_KAFKA, startCluster } from '../support/clusters.ts';
import { waitUntil } from '../support/wait.ts';
import { NOTED, orders } from './stage/catalog.ts';
import { expectEachOnceInOrder } from './stage/records.ts';
import { openStage } from './stage/stage.ts';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster({ version: OLD_KAFKA });
});
afterAll(() => cluster?.stop());

// Kafka 3.6 leaves a transaction in PrepareCommit by chance (KAFKA-16352). Here a topic that refuses its marker does.
test.concurrent.for(['answered', 'unanswered'])(
  'a service goes on, exactly once, after an %s commit that the coordinator does not finish',
  async (kind, t) => {
    const stage = await openStage(t, {}, cluster.bootstrap);
    const [proxy, noted] = [await stage.proxy(), `${stage.prefix}internal.events.${NOTED}`];
    const handled: number[] = [];
    await stage.shop(
      (order, ctx) => {
        handled.push(order.n);
        if (order.n === 0) ctx.publish(NOTED, order);
        return order;
      },
      { bootstrap: proxy.bootstrap },
    );
    await stage.send(orders(1, 2, 20));
    await stage.drained();

    const producing = proxy.holdResponse('Produce', { when: ({ frame }) => frame.includes(noted) });
    await stage.send(orders(0, 1));
    await producing.caught;
    await stage.java.configure(noted, 'min.insync.replicas', 2);
    const commits = proxy.answered('EndTxn');
    if (kind === 'unanswered') proxy.dropResponse('EndTxn');
    producing.release();
    await waitUntil('the commit', () => proxy.answered('EndTxn') > commits);

    await stage.send(orders(2, 20, 20));
    await stage.until('placed', 20);
    expect(await stage.seen('noted')).toEqual([]);
    expect(stage.log).toContainEqual(
      expect.objectContaining({ code: kind === 'answered' ? 'transaction-pending' : 'outcome-unknown' }),
    );

    await stage.java.configure(noted, 'min.insync.replicas', 1);
    await stage.drained();
    expectEachOnceInOrder(await stage.seen('placed'), 20);
    expectEachOnceInOrder(await stage.seen('noted'), 1);
    expect(handled).toHaveLength(20);
  },
);
