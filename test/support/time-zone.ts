/** So that a daily limit does not start anew in the middle of a test. */
export function zoneNearNoon(): string {
  const hoursWest = new Date().getUTCHours() - 12;
  return `Etc/GMT${hoursWest < 0 ? '' : '+'}${hoursWest}`;
}
