type: object
properties:
  within:
    description: For each position, the names of the zones that it lies in or on the edge of.
    type: array
    items: { type: array, items: { type: string } }
required: [within]
