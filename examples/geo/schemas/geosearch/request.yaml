type: object
properties:
  near: { $ref: ../position.yaml }
  kilometres: { type: number, exclusiveMinimum: 0, maximum: 1000 }
  minPopulation: { type: integer, minimum: 0 }
  limit: { type: integer, minimum: 1, maximum: 100, description: "Default: 10." }
required: [near, kilometres]
