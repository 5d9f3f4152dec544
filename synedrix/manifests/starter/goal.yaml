# yaml-language-server: $schema=.schemas/plan.json
recipe: refund
input: {order_id: 1041}
