/** Set by whoever moves replicas, for as long as that takes. They are never drift. */
export const THROTTLED_REPLICAS: readonly string[] = [
  'leader.replication.throttled.replicas',
  'follower.replication.throttled.replicas',
];

export const MIN_IN_SYNC = 'min.insync.replicas';
