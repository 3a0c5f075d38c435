type: object
required: [customerId, address, version, pending]
properties:
  customerId: { type: string }
  address: { type: string }
  version: { type: integer }
  pending: { type: array, items: { type: string }, description: The domains whose copies are still behind. }
