import type { Position, VrpSolutionSolve, Zone } from '../millrace.gen.ts';

export const LANDMARKS = {
  'Central Station': { lat: 57.7087, lon: 11.9733 },
  Backaplan: { lat: 57.7235, lon: 11.9525 },
  Chalmers: { lat: 57.6898, lon: 11.9742 },
  Eriksberg: { lat: 57.701, lon: 11.914 },
  Gamlestaden: { lat: 57.7285, lon: 12.005 },
  Haga: { lat: 57.6984, lon: 11.9565 },
  Kviberg: { lat: 57.7365, lon: 12.033 },
  Lindholmen: { lat: 57.7068, lon: 11.9383 },
  Liseberg: { lat: 57.6972, lon: 11.9905 },
  Mariaplan: { lat: 57.6862, lon: 11.9195 },
  Redbergsplatsen: { lat: 57.7167, lon: 12.005 },
  Sahlgrenska: { lat: 57.6838, lon: 11.961 },
  Stigberget: { lat: 57.699, lon: 11.9345 },
  Östra: { lat: 57.7215, lon: 12.05 },
} satisfies Record<string, Position>;

export type Landmark = keyof typeof LANDMARKS;

export const OLD_HAGA: Zone = {
  name: 'Old Haga',
  outline: [
    { lat: 57.6997, lon: 11.9535 },
    { lat: 57.6999, lon: 11.9612 },
    { lat: 57.6972, lon: 11.9622 },
    { lat: 57.6966, lon: 11.9532 },
  ],
};

/** From the station to every other landmark. */
export const DELIVERIES: VrpSolutionSolve = {
  depot: LANDMARKS['Central Station'],
  capacity: 16,
  stops: Object.entries(LANDMARKS)
    .slice(1)
    .map(([name, position], index) => ({ name, position, parcels: 2 + (index % 3) })),
  forbiddenZones: [OLD_HAGA],
};

export const ADDRESSES = [
  'Kungsportsavenyen, Göteborg',
  'Linnégatan, Göteborg',
  'vasagatan, goteborg',
  'Lund, SE',
  'Nairobi',
  'São Paulo',
  'Kyoto, JP',
  'Perth, GB',
];
