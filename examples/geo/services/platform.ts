import type { System } from 'millrace';
import { quietHours } from '../domains/notification.ts';
import type { Types } from '../millrace.gen.ts';
import { PushGateway } from './push-gateway.ts';

/** The catalog also gives this service `system.configuration.update`, whose handler is built in. */
export function define(system: System<Types>): void {
  const gateway = new PushGateway();
  system.service('platform').handle('notification.message.send', async ({ device, position, text }, ctx) => {
    const { localTime, silent } = quietHours(position, new Date());
    // A call to the outside is not in Kafka's transaction. The message id is the same on every attempt.
    await gateway.push({ device, text, silent, idempotencyKey: ctx.messageId });
    return { localTime, silent, attempts: ctx.attempt };
  });
}
