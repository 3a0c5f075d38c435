type: object
properties:
  from: { $ref: ../position.yaml }
  to: { $ref: ../position.yaml }
required: [from, to]
