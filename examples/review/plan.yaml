purpose: Review a database change
input: {sql: CREATE INDEX CONCURRENTLY ON orders (customer_id)}
tasks:
  - task_id: review
    required_capability: changes.review
    input_payload: {sql: {$from: goal.input.sql}}
  - task_id: apply
    required_capability: core.echo
    input_payload: {sql: {$from: goal.input.sql}}
edges:
  # With no condition, a governance edge asks for `decision: allow`.
  - {source_task_id: review, target_task_id: apply, edge_type: governance}
output: {$from: review.result}
