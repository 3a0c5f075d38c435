type: object
properties:
  timeZone: { type: string, description: An IANA name. }
  country:
    description: Absent on the open sea.
    type: object
    properties:
      code: { type: string }
      name: { type: string }
      drivesOn: { enum: [left, right] }
    required: [code, name, drivesOn]
required: [timeZone]
