type: object
properties:
  seconds: { type: integer }
  metres: { type: integer }
  streets: { type: array, items: { type: string }, description: "The named ones, in driving order." }
  path: { type: array, items: { $ref: ../position.yaml } }
required: [seconds, metres, streets, path]
