# yaml-language-server: $schema=../.schemas/manifest.json
manifest_version: 1
kind: recipe
recipe_id: refund
version: 1
status: canonical
parameters: {order_id: integer}
plan:
  purpose: Refund an order
  tasks:
    - task_id: order
      required_capability: orders.lookup
      input_payload: {order_id: {$from: goal.input.order_id}}
    - task_id: refund
      required_capability: payments.refund
      input_payload: {order_id: {$from: goal.input.order_id}, amount: {$from: order.result.amount}}
  output: {$from: refund.result}
