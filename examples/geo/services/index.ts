import type { System } from 'millrace';
import type { Types } from '../millrace.gen.ts';

export const SERVICES = ['geocoder', 'search', 'router', 'vrp-solver', 'spatial', 'platform'] as const;
export type ServiceName = (typeof SERVICES)[number];

/** Each is imported only when it is started, because most load data that the others do not need. */
export async function startService(system: System<Types>, name: ServiceName): Promise<void> {
  const { define }: { define(system: System<Types>): void } = await import(`./${name}.ts`);
  define(system);
  await system.service(name).start();
}
