title: Place
type: object
properties:
  name: { type: string }
  country: { type: string, description: ISO 3166-1 alpha-2. }
  population: { type: integer }
  position: { $ref: position.yaml }
required: [name, country, population, position]
