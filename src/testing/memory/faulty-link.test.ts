import { describe, expect, it, vi } from 'vitest';
import { first, follow, join, record, transactional } from '../../../test/conformance/stage.ts';
import { sleep } from '../../core/clock.ts';
import { VirtualClock } from '../virtual-clock.ts';
import { MemoryCluster } from './cluster.ts';
import { FaultyLink, injectedFault } from './faulty-link.ts';

function setUp(hook?) {
  const clock = new VirtualClock(0);
  const cluster = new MemoryCluster(clock);
  clock.quiet = () => cluster.quiet();
  cluster.createTopic('t');
  const link = new FaultyLink(hook);
  return { clock, cluster, link, broker: cluster.connect(link) };
}

const progress = { groupId: 'g', generation: 'memberless', offsets: [{ ...first('t'), offset: 1, metadata: '' }] };
const failAt = (name, remedy) => (step) => {
  if (step.name === name) throw injectedFault(remedy, step);
};

describe('the in-memory cluster', () => {
  it('rebalances, commits and delivers while the clock stands still, and is then idle', async () => {
    const { clock, cluster, broker } = setUp();
    const [members, seen] = [
      [join(broker, 'g', ['t']), join(cluster.connect(), 'g', ['t'])],
      follow(broker, first('t')),
    ];
    void transactional(broker).then((producer) => producer.transact([record('t', 'v')]));
    expect(cluster.idle).toBe(false);
    await cluster.quiet();
    expect([members.flatMap(({ owned }) => owned), seen.values]).toEqual([[first('t')], ['v']]);
    expect([cluster.idle, clock.now(), clock.nextDue]).toEqual([true, 0, undefined]);
  });

  it('lists what is committed in the order of the commits, across topics', () => {
    const { cluster } = setUp();
    cluster.createTopic('u');
    for (const [topic, value] of ['u1', 't2', 'u3']) cluster.append(record(topic, value));
    expect(cluster.committed().map(({ topic, value }) => topic + value)).toEqual(['u1', 't2', 'u3']);
  });
});

describe('a faulty link', () => {
  it.each([
    ['send-offsets', 'retry', 'retry', { committed: 0, idle: true }],
    ['end-transaction', 'unknown-outcome', 'unknown-outcome', { committed: 0, idle: false }],
    ['acknowledge', 'retry', 'unknown-outcome', { committed: 1, idle: true }],
  ])('fails %s with %s', async (name, thrown, remedy, after) => {
    const { cluster, broker } = setUp(failAt(name, thrown));
    const producer = await transactional(broker, 'id');
    await expect(producer.transact([record('t', 'v')], progress)).rejects.toMatchObject({ remedy });
    expect({ committed: cluster.committed().length, idle: cluster.idle }).toEqual(after);
    await transactional(broker, 'id');
    expect([cluster.idle, cluster.committedOffset('g', first('t'))?.offset ?? 0]).toEqual([true, after.committed]);
  });

  it('delays a step on the virtual clock, during which the cluster is quiet but not idle', async () => {
    const { clock, cluster, broker } = setUp(() => sleep(clock, 1_000));
    cluster.append(record('t', 'v'));
    const seen = follow(broker, first('t'));
    await clock.advance(999);
    expect([seen.values, cluster.idle]).toEqual([[], false]);
    await clock.advance(1);
    expect([seen.values, cluster.idle]).toEqual([['v'], true]);
  });

  it.each(['deliver', 'join', 'sync'])('has a failed %s tried again', async (name) => {
    const { clock, cluster, link, broker } = setUp(failAt(name, 'retry'));
    cluster.append(record('t', 'v'));
    const [seen, member] = [follow(broker, first('t')), join(broker, 'g', ['t'])];
    await clock.advance(1_000);
    expect(seen.values.length + member.owned.length).toBe(1);
    link.hook = undefined;
    await clock.advance(1_000);
    expect([seen.values, member.owned]).toEqual([['v'], [first('t')]]);
  });

  it('leaves the member and the transaction of a crashed client to their time-outs', async () => {
    const { clock, cluster, link, broker } = setUp(({ name }) => name === 'end-transaction' && link.crash());
    const [victim, producer] = [join(broker, 'g', ['t'], 3_000), await transactional(broker, 'id', 10_000)];
    const settled = vi.fn();
    void producer.transact([record('t', 'v')], progress).finally(settled);
    await cluster.quiet();
    link.thaw();
    const heir = join(cluster.connect(), 'g', ['t']);
    await clock.advance(2_999);
    expect(heir.owned).toEqual([]);
    await clock.advance(1);
    expect([heir.owned, cluster.idle]).toEqual([[first('t')], false]);
    await clock.advance(7_000);
    expect([cluster.idle, cluster.committed(), settled.mock.calls, victim.lost]).toEqual([true, [], [], 0]);
  });

  it('keeps a member that thaws in time, and stops its timers meanwhile', async () => {
    const { clock, link, broker } = setUp();
    const [member, fired] = [join(broker, 'g', ['t'], 3_000), []];
    link.processClock(clock).after(100, () => fired.push(clock.now()));
    await clock.advance(0);
    link.freeze();
    await clock.advance(2_999);
    link.thaw();
    await clock.advance(60_000);
    expect([member.lost, member.owned, fired]).toEqual([0, [first('t')], [2_999]]);
  });
});
