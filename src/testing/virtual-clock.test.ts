import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sleep } from '../core/clock.ts';
import { VirtualClock } from './virtual-clock.ts';

describe('VirtualClock', () => {
  it('fires what is due and not cancelled, each at its time, and equals in the order they were set', async () => {
    const timers = fc.array(fc.record({ delay: fc.nat(20), cancelled: fc.boolean() }));
    const property = fc.asyncProperty(timers, fc.nat(20), async (plan, span) => {
      const [clock, fired] = [new VirtualClock(0), []];
      for (const [id, { delay, cancelled }] of plan.entries()) {
        const timer = clock.after(delay, () => fired.push([id, clock.now()]));
        if (cancelled) timer.cancel();
      }
      await clock.advance(span);
      const due = plan.flatMap(({ delay, cancelled }, id) => (cancelled || delay > span ? [] : [[id, delay]]));
      expect([fired, clock.now()]).toEqual([due.sort((a, b) => a[1] - b[1]), span]);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('lets work that a timer starts set the next timer before time moves on', async () => {
    const [clock, woken] = [new VirtualClock(0), []];
    void (async () => {
      for (;;) {
        await sleep(clock, 10);
        woken.push(clock.now());
        await nextTurn();
      }
    })();
    await clock.advance(35);
    expect([woken, clock.nextDue]).toEqual([[10, 20, 30], 40]);
  });

  it("waits for its owner's quiet between timers", async () => {
    const [clock, events] = [new VirtualClock(0), []];
    clock.quiet = async () => events.push('quiet');
    for (const delay of [1, 1]) clock.after(delay, () => events.push('timer'));
    await clock.advance(1);
    expect(events).toEqual(['quiet', 'timer', 'quiet', 'timer', 'quiet']);
  });

  it('adds up advances that overlap, also after a timer has thrown', async () => {
    const clock = new VirtualClock(0);
    clock.after(0, () => expect.fail('from a timer'));
    await expect(clock.advance(1)).rejects.toThrow('from a timer');
    await Promise.all([clock.advance(5), clock.advance(7)]);
    expect(clock.now()).toBe(12);
  });

  it.each([-1, Number.NaN, Number.POSITIVE_INFINITY])('refuses to advance by %d', async (ms) => {
    await expect(new VirtualClock().advance(ms)).rejects.toMatchObject({ code: 'invalid-option' });
  });
});
