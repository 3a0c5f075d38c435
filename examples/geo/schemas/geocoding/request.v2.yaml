type: object
properties:
  street: { type: string, maxLength: 200 }
  town: { type: string, maxLength: 200 }
  country: { type: string, pattern: "^[A-Z]{2}$" }
required: [town]
