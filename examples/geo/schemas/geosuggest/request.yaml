type: object
properties:
  prefix: { type: string, minLength: 1, maxLength: 100 }
  limit: { type: integer, minimum: 1, maximum: 20, description: "Default: 5." }
required: [prefix]
