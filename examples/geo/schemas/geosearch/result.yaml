type: object
properties:
  matches:
    type: array
    items:
      type: object
      properties:
        place: { $ref: ../place.yaml }
        kilometres: { type: number }
      required: [place, kilometres]
required: [matches]
