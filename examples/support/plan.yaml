purpose: Answer a complaint
input: {order_id: 1042, complaint: The teapot arrived in pieces.}
tasks:
  - task_id: answer
    required_capability: support.answer
    input_payload: {order_id: {$from: goal.input.order_id}, complaint: {$from: goal.input.complaint}}
output: {$from: answer.result}
