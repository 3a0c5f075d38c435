type: object
properties:
  bands:
    description: One for each minute, innermost first.
    type: array
    items:
      type: object
      properties:
        minutes: { type: integer }
        roadKilometres: { type: number, description: The length of the roads that are reached. }
        outline: { type: array, items: { $ref: ../position.yaml } }
      required: [minutes, roadKilometres, outline]
required: [bands]
