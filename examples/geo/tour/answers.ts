import { check, heading, table } from '../../support/report.ts';
import type { Clients } from '../clients.ts';
import { DELIVERIES, LANDMARKS, type Landmark, OLD_HAGA } from './landmarks.ts';
import type { Drawing } from './map.ts';

const RIDES: [Landmark, Landmark][] = [
  ['Lindholmen', 'Liseberg'],
  ['Sahlgrenska', 'Östra'],
];
const MINUTES = 5;

const kilometres = (metres: number): string => `${(metres / 1000).toFixed(1)} km`;
const minutes = (seconds: number): string => `${Math.round(seconds / 60)} min`;

/** Each client asks something. Resolves with the answers that go on the map. */
export async function showAnswers({ crm, taxi, logistics, delivery, analytics, app }: Clients): Promise<Drawing> {
  heading('Clients ask');
  const station = LANDMARKS['Central Station'];
  const everywhere = Object.values(LANDMARKS);
  const ride = async ([from, to]: [Landmark, Landmark]): Promise<Drawing['routes'][number]> => ({
    name: `${from} to ${to}`,
    ...(await taxi.request('routing.calculation.calculate', { from: LANDMARKS[from], to: LANDMARKS[to] })),
  });

  const [address, routes, { bands }, plan, matrix, { within }, { country, timeZone }] = await Promise.all([
    crm.request('geocoding.address.process', { text: 'kungsportsavenyen, goteborg' }),
    Promise.all(RIDES.map(ride)),
    logistics.request('isochrone.calculation.calculate', { from: station, minutes: MINUTES }),
    delivery.request('vrp.solution.solve', DELIVERIES),
    analytics.request('distancematrix.job.solve', { origins: everywhere, destinations: everywhere }),
    app.request('geospatial.calculation.calculate', { positions: [LANDMARKS.Haga], zones: [OLD_HAGA] }),
    app.request('enrichment.geodata.enrich', { position: { lat: -1.29, lon: 36.82 } }),
  ]);

  const { lat, lon } = address.position;
  const driven = plan.tours.reduce((sum, tour) => sum + tour.metres, 0);
  const longest = Math.max(...matrix.seconds.flat());
  table(
    ['client', 'domain', 'answer'],
    [
      [crm.name, 'geocoding', `${address.label}: ${lat.toFixed(4)}, ${lon.toFixed(4)}, ${address.timeZone}`],
      ...routes.map((one) => [taxi.name, 'routing', `${one.name}: ${kilometres(one.metres)}, ${minutes(one.seconds)}`]),
      [logistics.name, 'isochrone', `${bands.at(-1)?.roadKilometres} km of road within ${MINUTES} min of the station`],
      [delivery.name, 'vrp', `${plan.tours.length} vans, ${kilometres(driven)}; no stop in ${plan.skipped[0]?.zone}`],
      [analytics.name, 'distancematrix', `${matrix.seconds.flat().length} drives, the longest ${minutes(longest)}`],
      [app.name, 'geospatial', `${LANDMARKS.Haga.lat}, ${LANDMARKS.Haga.lon} is in ${within.flat().join(', ')}`],
      [app.name, 'enrichment', `-1.29, 36.82: ${country?.name}, ${timeZone}, drives on the ${country?.drivesOn}`],
    ],
  );
  return { routes, bands, tours: plan.tours, zones: [OLD_HAGA], landmarks: LANDMARKS };
}

/** One handler, written for version 2, answers both. */
export async function showVersions({ app, billing }: Clients): Promise<void> {
  heading('An old and a new version side by side');
  const query = { prefix: 'göteb', limit: 1 };
  const [older, newer] = await Promise.all([
    billing.request('geosuggest.query.process', query),
    app.request('geosuggest.query.process', query),
  ]);
  const [place] = newer.suggestions;
  check(older.suggestions[0] === 'Göteborg', `billing, built against v1, gets names: ${JSON.stringify(older)}`);
  check(place?.name === 'Göteborg', `mobile-app gets v2's places: ${place?.name}, population ${place?.population}`);
}
