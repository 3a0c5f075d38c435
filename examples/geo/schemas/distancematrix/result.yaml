description: A row for each origin, and a column for each destination.
type: object
properties:
  seconds: &matrix { type: array, items: { type: array, items: { type: integer } } }
  metres: *matrix
required: [seconds, metres]
