type: object
properties:
  position: { $ref: ../position.yaml }
required: [position]
