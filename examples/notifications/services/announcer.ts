import type { System } from 'millrace';
import type { Types } from '../millrace.gen.ts';
import { CHANNELS } from './channels.ts';

/** An announcement is stored nowhere, so a Kafka transaction is all that it needs: every channel gets it, or none. */
export function announce(system: System<Types>, recipients: readonly string[], text: string): Promise<void> {
  return system.service('announcer').transaction((tx) => {
    for (const recipient of recipients) for (const channel of CHANNELS) tx.publish(channel, { recipient, text });
  });
}
