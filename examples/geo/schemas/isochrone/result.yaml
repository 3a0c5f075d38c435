type: object
properties:
  outline: { type: array, items: { $ref: ../position.yaml } }
required: [outline]
