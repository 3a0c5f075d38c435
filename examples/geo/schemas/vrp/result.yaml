type: object
properties:
  tours:
    type: array
    items:
      type: object
      properties:
        stops: { type: array, items: { type: string }, description: "Their names, in driving order." }
        parcels: { type: integer }
        seconds: { type: integer }
        metres: { type: integer }
        path: { type: array, items: { $ref: ../position.yaml } }
      required: [stops, parcels, seconds, metres, path]
  skipped:
    type: array
    items:
      type: object
      properties:
        stop: { type: string }
        zone: { type: string }
      required: [stop, zone]
required: [tours, skipped]
