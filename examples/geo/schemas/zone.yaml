title: Zone
type: object
properties:
  name: { type: string, minLength: 1, maxLength: 100 }
  outline:
    description: The corners in order. The last joins the first.
    type: array
    items: { $ref: position.yaml }
    minItems: 3
    maxItems: 1000
required: [name, outline]
