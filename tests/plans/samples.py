"""A plan and a policy that use nearly every field."""

from tests.plans.support import read

PLAN_TEXT = """
purpose: Refund an order
input: {order_id: 1042, ceiling: 99.50}
tasks:
  - task_id: order
    required_capability: orders.lookup
    input_payload: {order_id: {$from: goal.input.order_id}}
    retry: {max_attempts: 3, backoff_ms: 500}
    timeout_ms: 2000
    remediation: {on: [stale], required_capability: core.echo, input_payload: {id: {$from: goal.input.order_id}}}
  - task_id: risk
    required_capability: risk.score
    executor: {type: tool, version: "1.9"}
    optional: true
    fallback: {required_capability: core.echo}
  - {task_id: review, required_capability: core.echo, input_payload: {decision: allow, raw: {$literal: {$x: 1.50}}}}
  - task_id: refund
    required_capability: payments.refund
    when:
      all:
        - {source: order.result.state, op: in, value: [paid]}
        - {not: {source: order.result.total, op: gt, value: {$from: goal.input.ceiling}}}
    input_payload: {amount: {$from: [order, result, total]}}
    approval: {roles: [finance], quorum: 2, when: {source: order.result.total, op: ge, value: 50}}
  - task_id: decline
    required_capability: core.echo
    when: {source: order.result.state, op: eq, value: open}
  - task_id: notify
    required_capability: mail.send
    requires_any: [refund, decline]
    after: [risk, review]
    input_payload: {text: {$concat: ["Réf ", {$from: refund.result.id, default: none}]}}
edges:
  - {source_task_id: review, target_task_id: refund, edge_type: governance}
  - {source_task_id: order, target_task_id: refund, edge_type: data}
  - {source_task_id: order, target_task_id: review, edge_type: requires}
  - source_task_id: risk
    target_task_id: decline
    edge_type: conditional
    condition: {source: risk.status, op: ne, value: failed}
output: {id: {$from: refund.result.id}}
"""
POLICY_TEXT = """
policy_id: money
scope: tenant
rules:
  - rule_id: small
    capability: payments.*
    when: {source: input.amount, op: le, value: 100}
    decision: allow
  - rule_id: large
    capability: [payments.refund, payments.payout]
    when: {all: [{source: input.amount, op: gt, value: 100}, {source: side_effect_class, op: ne, value: none}]}
    decision: require_approval
    approval: {roles: [finance], quorum: 2}
    reason: Finance signs large payments
  - rule_id: screened
    capability: payments.payout
    require_step:
      required_capability: risk.score
      input_payload: {payee: {$from: input.payee}}
      edge_type: governance
"""
PLAN = read(PLAN_TEXT).value
POLICY = read(POLICY_TEXT).value
