type: object
properties:
  origins: &positions { type: array, items: { $ref: ../position.yaml }, maxItems: 100 }
  destinations: *positions
required: [origins, destinations]
