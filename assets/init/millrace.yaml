# yaml-language-server: $schema=./node_modules/millrace/assets/millrace.schema.json
# Topics, ACLs and types all follow from this file. After an edit: npm run generate, and npx millrace apply.
system: { code: "1000", name: "shop" }

environments:
  dev: { bootstrap: "127.0.0.1:9092", brokers: 1 }
  prod:
    bootstrap: "${KAFKA_BOOTSTRAP}"
    brokers: 3
    tls: true # or { ca: certs/ca.pem } for an authority of your own
    sasl: { mechanism: SCRAM-SHA-512, username: "${KAFKA_USER}", password: "${KAFKA_PASSWORD}" }

glossary:
  entities: [order]
  actions: # each verb, and its past participle, which names results and events
    place: placed

domains:
  sales:
    commands:
      order.place:
        description: Prices an order. The answer is sales.order.placed, or sales.order.failed.
        key: orderId
        request:
          type: object
          required: [orderId, product, quantity]
          properties:
            orderId: { type: string }
            product: { type: string }
            quantity: { type: integer, minimum: 1 }
        result:
          type: object
          required: [orderId, totalCents]
          properties:
            orderId: { type: string }
            totalCents: { type: integer }

services:
  orders:
    handles: [sales.order.place]

clients:
  storefront:
    uses: [sales]
