type: object
properties:
  depot: { $ref: ../position.yaml }
  capacity: { type: integer, minimum: 1, description: Parcels in one van. }
  stops:
    type: array
    maxItems: 50
    items:
      type: object
      properties:
        name: { type: string, maxLength: 100 }
        position: { $ref: ../position.yaml }
        parcels: { type: integer, minimum: 1 }
      required: [name, position, parcels]
  forbiddenZones:
    description: No van stops in these.
    type: array
    maxItems: 20
    items: { $ref: ../zone.yaml }
required: [depot, capacity, stops]
