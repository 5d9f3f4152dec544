purpose: Decide on a return, refund it, and tell the customer
input: {order_id: 1042, returned: [KETTLE-1, MUG-7]}

tasks:
  - task_id: order
    required_capability: demo.orders.lookup
    input_payload: {order_id: {$from: goal.input.order_id}}

  # These three read only the order, so they run in parallel.
  - task_id: window
    required_capability: demo.returns.window
    input_payload: {days_since_delivery: {$from: order.result.days_since_delivery}}
  - task_id: fraud
    required_capability: demo.fraud.score
    input_payload: {email: {$from: order.result.email}}
  - task_id: quote
    required_capability: demo.refunds.quote
    input_payload:
      lines: {$from: order.result.lines}
      discount: {$from: order.result.discount}
      returned: {$from: goal.input.returned}

  # Either a refund, once a person has approved it...
  - task_id: refund
    required_capability: demo.payments.refund
    when: &deserved
      all:
        - {source: window.result.open, op: eq, value: true}
        - {source: fraud.result.score, op: lt, value: 50}
    input_payload: {order_id: {$from: goal.input.order_id}, amount: {$from: quote.result.amount}}
    approval_mode: hitl
    retry: {max_attempts: 3, backoff_ms: 500}

  # ...or a refusal.
  - task_id: decline
    required_capability: core.echo
    when: {not: *deserved}
    input_payload:
      text: {$concat: ["We are sorry: we cannot refund order ", {$from: goal.input.order_id}, "."]}

  - task_id: notify
    required_capability: demo.mail.send
    requires_any: [refund, decline]
    input_payload:
      to: {$from: order.result.email}
      text:
        $from: decline.result.text
        default:
          $concat: ["We have refunded ", {$from: quote.result.amount}, " for order ", {$from: goal.input.order_id}, "."]

output:
  refund_id: {$from: refund.result.refund_id, default: null}
  notice_id: {$from: notify.result.notice_id}
