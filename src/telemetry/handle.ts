declare const opaque: unique symbol;

/** What `startTelemetry` makes for `connect`. It is opaque, since what it is told follows the engine's insides. */
export interface TelemetryObserver {
  readonly [opaque]: true;
}
