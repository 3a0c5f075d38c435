/** A change to a client's pause or limits. Without a `domain` it covers all the client's constrained domains. */
export interface ControlChange {
  readonly client: string;
  readonly domain?: string | undefined;
  readonly paused?: boolean | undefined;
  /** `null` returns to the catalog's limit. */
  readonly rps?: number | null | undefined;
  readonly daily?: number | null | undefined;
  /** Who made the change. */
  readonly by?: string | undefined;
}

export const SETTINGS = ['paused', 'rps', 'daily'] as const;
export type Setting = (typeof SETTINGS)[number];

export function controlKey(client: string, domain: string | undefined, setting: Setting): string {
  return `${client}/${domain ?? '*'}/${setting}`;
}

/**
 * The records that store a change: one for each setting. The topic is compacted, so under a shared key a new limit
 * would erase an earlier pause.
 */
export function controlRecords(change: ControlChange): { key: string; body: ControlChange }[] {
  const { client, domain, by } = change;
  return SETTINGS.filter((setting) => change[setting] !== undefined).map((setting) => ({
    key: controlKey(client, domain, setting),
    body: { client, ...(domain && { domain }), [setting]: change[setting], ...(by && { by }) },
  }));
}

/** Undefined for anything that is not a well-formed change. */
export function readControl(value: Buffer): ControlChange | undefined {
  let change: Partial<Record<keyof ControlChange, unknown>> | null;
  try {
    change = JSON.parse(value.toString());
  } catch {
    return undefined;
  }
  const isLimit = (limit: unknown): boolean => limit == null || (Number.isFinite(limit) && (limit as number) >= 0);
  const wellFormed =
    typeof change?.client === 'string' &&
    (change.domain === undefined || typeof change.domain === 'string') &&
    (change.paused === undefined || typeof change.paused === 'boolean') &&
    isLimit(change.rps) &&
    isLimit(change.daily);
  return wellFormed ? (change as ControlChange) : undefined;
}
