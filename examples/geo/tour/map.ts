import { Plane } from '../data/geometry.ts';
import { roads } from '../data/roads.ts';
import type {
  IsochroneCalculationCalculatedV2,
  Position,
  RoutingCalculationCalculated,
  VrpSolutionSolved,
  Zone,
} from '../millrace.gen.ts';

export interface Drawing {
  readonly routes: readonly (RoutingCalculationCalculated & { readonly name: string })[];
  readonly bands: IsochroneCalculationCalculatedV2['bands'];
  readonly tours: VrpSolutionSolved['tours'];
  readonly zones: readonly Zone[];
  readonly landmarks: Readonly<Record<string, Position>>;
}

const WIDTH = 1400;
const HEIGHT = 1060;
const METRES_PER_PIXEL = 7.5;
const plane = new Plane({ lat: 57.7125, lon: 11.974 });

// Okabe and Ito's colours, which colour-blind readers can tell apart.
const TOUR_COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7'];
const ROUTE_DASHES = ['7 5', '1 6'];

const STYLE = `
  text { font: 14px system-ui, sans-serif; fill: #222 }
  path { fill: none; stroke-linejoin: round; stroke-linecap: round }
  .street { stroke: #d4d1ca; stroke-width: 0.7 }
  .artery { stroke: #b5b1a8; stroke-width: 1.6 }
  .band { fill: #f0b400; fill-opacity: 0.12; stroke: #d9a300; stroke-opacity: 0.6 }
  .zone { fill: #c00; fill-opacity: 0.25; stroke: #c00 }
  .tour { stroke-width: 5; stroke-opacity: 0.8 }
  .route { stroke: #111; stroke-width: 2.5 }
  .halo { fill: #fff; stroke: #fff; stroke-width: 4; stroke-linejoin: round }
  .heading { font-size: 20px; font-weight: 700 }
  .credit { font-size: 12px; fill: #555 }`;

/** One SVG image that refers to nothing outside itself. */
export function drawMap({ routes, bands, tours, zones, landmarks }: Drawing): string {
  const tourStyle = (n: number): string => `class="tour" stroke="${TOUR_COLOURS[n % TOUR_COLOURS.length]}"`;
  const routeStyle = (n: number): string => `class="route" stroke-dasharray="${ROUTE_DASHES[n % ROUTE_DASHES.length]}"`;
  const visible = roads.filter(({ path }) => path.some(isVisible));
  const network = (isArtery: boolean): string =>
    visible.flatMap((road) => (road.kilometresPerHour >= 50 === isArtery ? line(road.path) : [])).join('');
  const key: Key[] = [
    ...tours.map((tour, n): Key => [tourStyle(n), `Van ${n + 1}, ${tour.parcels} parcels: ${lengthOf(tour)}`]),
    ...routes.map((route, n): Key => [routeStyle(n), `Taxi, ${route.name}: ${lengthOf(route)}`]),
    ['class="band"', `Within 1 to ${bands.length} minutes of the station`],
    ['class="zone"', 'No deliveries'],
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}">`,
    `<title>Routes, an isochrone and delivery tours in Gothenburg</title><style>${STYLE}</style>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#faf9f6"/>`,
    `<path class="street" d="${network(false)}"/><path class="artery" d="${network(true)}"/>`,
    ...bands.map(({ outline }) => `<path class="band" d="${line(outline)}Z"/>`),
    ...zones.map(({ outline }) => `<path class="zone" d="${line(outline)}Z"/>`),
    ...tours.map(({ path }, n) => `<path ${tourStyle(n)} d="${line(path)}"/>`),
    ...routes.map(({ path }, n) => `<path ${routeStyle(n)} d="${line(path)}"/>`),
    ...Object.entries(landmarks).map(([name, position]) => marker(name, position)),
    legend(key),
    `<text class="credit" x="${WIDTH - 12}" y="${HEIGHT - 12}" text-anchor="end">Roads © OpenStreetMap contributors, ODbL</text>`,
    '</svg>\n',
  ].join('\n');
}

type Key = [style: string, label: string];

function legend(keys: readonly Key[]): string {
  const rows = keys.map(([style, label], row) => {
    const y = 78 + row * 26;
    const sample = /band|zone/.test(style) ? `M36 ${y - 7}h36v14h-36Z` : `M36 ${y}h36`;
    return `<path ${style} d="${sample}"/><text x="84" y="${y + 5}">${asText(label)}</text>`;
  });
  const box = `<rect x="20" y="20" width="420" height="${54 + keys.length * 26}" rx="6" fill="#fff" stroke="#ccc"/>`;
  return [box, '<text class="heading" x="36" y="52">Gothenburg</text>', ...rows].join('\n');
}

function marker(name: string, position: Position): string {
  const [x, y] = pixelOf(position);
  const label = `x="${x + 10}" y="${y - 8}">${asText(name)}</text>`;
  return `<circle cx="${x}" cy="${y}" r="5" fill="#fff" stroke="#222" stroke-width="2"/><text class="halo" ${label}<text ${label}`;
}

function lengthOf({ metres, seconds }: { metres: number; seconds: number }): string {
  return `${(metres / 1000).toFixed(1)} km, ${Math.round(seconds / 60)} min`;
}

function line(path: readonly Position[]): string {
  return `M${path.map((position) => pixelOf(position).map((value) => value.toFixed(1))).join(' ')}`;
}

function isVisible(position: Position): boolean {
  const [x, y] = pixelOf(position);
  return x >= 0 && x <= WIDTH && y >= 0 && y <= HEIGHT;
}

function pixelOf(position: Position): [x: number, y: number] {
  const [east, north] = plane.offsetOf(position);
  return [WIDTH / 2 + east / METRES_PER_PIXEL, HEIGHT / 2 - north / METRES_PER_PIXEL];
}

function asText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
