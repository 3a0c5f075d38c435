type: object
properties:
  text:
    description: "[street,] town[, country code]"
    type: string
    minLength: 1
    maxLength: 200
required: [text]
