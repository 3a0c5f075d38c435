type: object
properties:
  suggestions: { type: array, items: { type: string } }
required: [suggestions]
