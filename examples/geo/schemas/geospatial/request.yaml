type: object
properties:
  positions: { type: array, items: { $ref: ../position.yaml }, maxItems: 1000 }
  zones: { type: array, items: { $ref: ../zone.yaml }, maxItems: 20 }
required: [positions, zones]
