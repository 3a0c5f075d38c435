type: object
properties:
  localTime: { type: string, description: "HH:MM where the device is." }
  silent: { type: boolean }
  attempts: { type: integer }
required: [localTime, silent, attempts]
