export interface Push {
  readonly device: string;
  readonly text: string;
  readonly silent: boolean;
  /** Lets a provider deliver once, however often it is called. */
  readonly idempotencyKey: string;
}

export const FLAKY_DEVICE = 'tablet-in-a-tunnel';
export const BROKEN_DEVICE = 'phone-in-the-river';

/** Stands in for a push provider, and delivers nothing. One device misses each first call, and one every call. */
export class PushGateway {
  readonly #missed = new Set<string>();

  async push({ device, idempotencyKey }: Push): Promise<void> {
    if (device === BROKEN_DEVICE) throw new Error(`${device} does not respond`);
    if (device !== FLAKY_DEVICE || this.#missed.delete(idempotencyKey)) return;
    this.#missed.add(idempotencyKey);
    throw new Error(`${device} is out of reach`);
  }
}
