type: object
properties:
  from: { $ref: ../position.yaml }
  minutes: { type: integer, minimum: 1, maximum: 30 }
required: [from, minutes]
