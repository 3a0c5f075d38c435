type: object
required: [customerId, address]
properties:
  customerId: { type: string }
  address: { type: string, minLength: 1 }
