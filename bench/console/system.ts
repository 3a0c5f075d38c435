import { connect } from 'millrace';
import { CROWD } from '../operations/crowd.ts';
import { countdown, type Stage, stageOf, TEXT } from '../operations/stage.ts';

export const EVENTS = 200_000;
const EVENT = 'sales.order.placed';

export function largeSystem(bootstrap: string): Promise<Stage> {
  return stageOf(bootstrap, 'large', {
    ...CROWD,
    glossary: { entities: ['address', 'order'], actions: { process: 'processed', place: 'placed' } },
    domains: { ...CROWD.domains, sales: { events: { 'order.placed': { schema: TEXT, partitions: 4 } } } },
    services: { ...CROWD.services, till: { publishes: [EVENT] }, counter: { subscribes: [EVENT] } },
  });
}

/** Publishes events, the last as `correlationId`. Gives the records a second of a service that does nothing with them. */
export async function publishAndConsume({ catalog, options }: Stage, correlationId: string): Promise<number> {
  const system = await connect(catalog, options);
  const till = system.service('till');
  for (let written = 0; written < EVENTS; written += 2000) {
    await till.transaction((tx) => {
      for (let n = 0; n < 2000; n++) tx.publish(EVENT, { text: `Order ${written + n}` });
    });
  }
  await till.publish(EVENT, { text: 'The last' }, { correlationId });
  const { tick, done } = countdown(EVENTS);
  // From the first record, so that joining the group does not count against the service.
  let began = 0;
  const count = (): void => {
    began ||= performance.now();
    tick();
  };
  await system.service('counter').on(EVENT, count).start();
  await done;
  const seconds = (performance.now() - began) / 1000;
  await system.close();
  return EVENTS / seconds;
}
