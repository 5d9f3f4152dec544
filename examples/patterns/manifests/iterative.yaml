manifest_version: 1
kind: workflow
workflow_id: iterative
version: 1
status: canonical
name: Write until polite
domain: mail
purpose: Write again until the message says please
execution_pattern: iterative
input_contract: {text: string}
output_contract: {text: string}
side_effects: []
agent_roles: {author: writer}
until: {source: result.text, op: contains, value: please}
max_rounds: 3
steps:
  - {step_id: write, step_type: agent-driven, role: author}
