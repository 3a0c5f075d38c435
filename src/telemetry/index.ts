export type { Health } from './health.ts';
export { startTelemetry, type Telemetry, type TelemetryOptions } from './telemetry.ts';
