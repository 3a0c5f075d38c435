type: object
required: [customerId, version]
properties:
  customerId: { type: string }
  version: { type: integer }
