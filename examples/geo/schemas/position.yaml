title: Position
description: WGS 84, in degrees.
type: object
properties:
  lat: { type: number, minimum: -90, maximum: 90 }
  lon: { type: number, minimum: -180, maximum: 180 }
required: [lat, lon]
