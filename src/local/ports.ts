import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { MillraceError } from '../core/errors.ts';

export const LOOPBACK = '127.0.0.1';

/** Ports given out by this process, which their brokers may not have bound yet. */
const promised = new Set<number>();

/** Why the port cannot be listened on, if it cannot. */
function obstacle(port: number): Promise<NodeJS.ErrnoException | undefined> {
  return new Promise((resolve) => {
    const server = createServer().once('error', resolve);
    server.listen(port, LOOPBACK, () => server.close(() => resolve(undefined)));
  });
}

/**
 * A port below the range that systems use for outgoing connections. One from that range, as `listen(0)` gives,
 * could be taken by any connection while the broker is starting or down for a restart.
 */
export async function freePort(): Promise<number> {
  for (let tries = 1; ; tries++) {
    const port = randomInt(15_000, 32_768);
    if (promised.has(port)) continue;
    promised.add(port);
    try {
      return await requireFree(port);
    } catch (error) {
      if (tries >= 100) throw error;
    }
  }
}

export async function requireFree(port: number): Promise<number> {
  const cause = await obstacle(port);
  if (!cause) return port;
  if (cause.code === 'EADDRINUSE') {
    throw new MillraceError('port-in-use', `Port ${port} is in use, perhaps by another Kafka.`, {
      next: 'Stop that program, or choose another port.',
      cause,
    });
  }
  throw new MillraceError('port-refused', `Port ${port} cannot be opened (${cause.code}).`, {
    next: 'Choose a port above 1023.',
    cause,
  });
}
