type: object
properties:
  device: { type: string, minLength: 1, maxLength: 100 }
  position: { $ref: ../position.yaml }
  text: { type: string, minLength: 1, maxLength: 1000 }
required: [device, position, text]
