type: object
properties:
  suggestions: { type: array, items: { $ref: ../place.yaml } }
required: [suggestions]
