type: object
properties:
  label: { type: string }
  position: { $ref: ../position.yaml }
  country: { type: string }
  timeZone: { type: string }
required: [label, position, country, timeZone]
