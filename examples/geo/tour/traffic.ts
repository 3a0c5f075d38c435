import type { Clients } from '../clients.ts';
import type { Position } from '../millrace.gen.ts';
import { ADDRESSES, DELIVERIES, LANDMARKS, OLD_HAGA } from './landmarks.ts';

const POSITIONS = Object.values(LANDMARKS);
const PREFIXES = ['sto', 'göt', 'new', 'san', 'ber', 'mum', 'lag'];

const nth = <Item>(items: readonly Item[], n: number): Item => items[n % items.length] as Item;

export const addressNumber = (n: number): { text: string } => ({ text: nth(ADDRESSES, n) });
export const positionNumber = (n: number): Position => nth(POSITIONS, n);

/** One request of every kind that each client may make, apart from the two that have limits: geocoding and geosearch. */
export function round(clients: Clients, n: number): (() => Promise<unknown>)[] {
  const { crm, taxi, logistics, delivery, analytics, app, billing } = clients;
  const [here, there] = [positionNumber(n), positionNumber(n * 5 + 3)];
  const prefix = nth(PREFIXES, n);
  const deliveries = { ...DELIVERIES, stops: DELIVERIES.stops.slice(n % 10, (n % 10) + 3) };
  return [
    () => crm.request('geosuggest.query.process', { prefix }),
    () => crm.request('isochrone.calculation.calculate', { from: here, minutes: 1 }),
    () => crm.request('vrp.solution.solve', deliveries),
    () => taxi.request('routing.calculation.calculate', { from: here, to: there }),
    () => logistics.request('isochrone.calculation.calculate', { from: there, minutes: 2 }),
    () => delivery.request('vrp.solution.solve', deliveries),
    () => analytics.request('distancematrix.job.solve', { origins: [here], destinations: POSITIONS }),
    () => app.request('geosuggest.query.process', { prefix }),
    () => app.request('geospatial.calculation.calculate', { positions: [here], zones: [OLD_HAGA] }),
    () => app.request('enrichment.geodata.enrich', { position: here }),
    () => billing.request('geosuggest.query.process', { prefix }),
    () => billing.request('notification.message.send', { device: `phone-${n % 50}`, position: here, text: 'Paid' }),
  ];
}
