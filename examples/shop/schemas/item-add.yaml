type: object
required: [customerId, article]
properties:
  customerId: { type: string }
  article: { type: string }
