import { connectInMemory } from 'millrace/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectClients } from '../clients.ts';
import { metresBetween } from '../data/geometry.ts';
import { catalog } from '../millrace.gen.ts';
import { DELIVERIES, LANDMARKS } from '../tour/landmarks.ts';
import { SERVICES, startService } from './index.ts';
import { BROKEN_DEVICE, FLAKY_DEVICE } from './push-gateway.ts';

const logger = { debug() {}, info() {}, warn() {}, error() {} };
let system;
let clients;

beforeAll(async () => {
  system = await connectInMemory(catalog, { logger, now: new Date('2025-06-01T12:00Z') });
  for (const name of SERVICES) await startService(system, name);
  clients = await connectClients((_name, ownCatalog) => system.connect(ownCatalog));
}, 60_000);
afterAll(() => system.close());

/** The clock moves, because crm's requests are paced by its limit. */
async function geocode(text) {
  await system.clock.advance('1s');
  return clients.crm.request('geocoding.address.process', { text });
}

test.each([
  ['Lund', 'Lund', 'Europe/Stockholm', { lat: 55.7047, lon: 13.191 }],
  ['Perth', 'Perth', 'Australia/Perth', { lat: -31.952, lon: 115.861 }],
  [' perth , gb', 'Perth', 'Europe/London', { lat: 56.396, lon: -3.437 }],
  ['LINNEGATAN, Goteborg, SE', 'Linnégatan, Göteborg', 'Europe/Stockholm', { lat: 57.695, lon: 11.952 }],
])('"%s" is geocoded and enriched', async (text, label, timeZone, known) => {
  const answer = await geocode(text);
  expect(answer).toMatchObject({ label, timeZone });
  expect(metresBetween(answer.position, known)).toBeLessThan(700);
});

test.each([
  ['Minas Tirith', 'not-found'],
  [' , ', 'not-found'],
  ['Diagon Alley, Göteborg', 'not-found'],
  ['Drottninggatan, Stockholm', 'not-covered'],
])('"%s" is refused as %s', async (text, code) => {
  await expect(geocode(text)).rejects.toMatchObject({ name: 'Failure', code });
});

test('the vehicle router asks geospatial, and leaves out a stop in a forbidden zone', async () => {
  const stops = DELIVERIES.stops.filter(({ name }) => ['Haga', 'Chalmers'].includes(name));
  const { tours, skipped } = await clients.delivery.request('vrp.solution.solve', { ...DELIVERIES, stops });
  expect(skipped).toEqual([{ stop: 'Haga', zone: 'Old Haga' }]);
  expect(tours.map((tour) => tour.stops)).toEqual([['Chalmers']]);
  expect(system.messages('geospatial.calculation.calculate')).toMatchObject([{ client: 'vrp-solver' }]);
  expect(system.messages('vrp.solution.accepted')).toHaveLength(1);
});

test('billing gets suggestions in the version that it was built against', async () => {
  const query = { prefix: 'Stockh', limit: 1 };
  expect(await clients.billing.request('geosuggest.query.process', query)).toEqual({ suggestions: ['Stockholm'] });
  expect(await clients.app.request('geosuggest.query.process', query)).toMatchObject({
    suggestions: [{ name: 'Stockholm', country: 'SE' }],
  });
});

test('a push is retried, and becomes a dead letter after its third attempt', async () => {
  const push = (device) => ({ device, position: LANDMARKS.Haga, text: 'Hej' });
  await clients.billing.send('notification.message.send', push(FLAKY_DEVICE));
  await clients.billing.send('notification.message.send', push(BROKEN_DEVICE));
  await system.clock.advance('1s');
  await system.settled();
  expect(system.messages('notification.message.sent')).toMatchObject([{ key: FLAKY_DEVICE, body: { attempts: 2 } }]);
  expect(system.deadLetters()).toMatchObject([{ key: BROKEN_DEVICE, attempts: 3 }]);
});

test("the portal's twenty-first search waits for the next day", async () => {
  const query = { near: LANDMARKS.Haga, kilometres: 5 };
  for (let n = 0; n < 21; n++) await clients.portal.send('geosearch.query.process', query);
  await system.settled();
  expect(system.messages('geosearch.query.processed')).toHaveLength(20);
  await system.clock.advance('12h');
  await system.settled();
  expect(system.messages('geosearch.query.processed')).toHaveLength(21);
});
