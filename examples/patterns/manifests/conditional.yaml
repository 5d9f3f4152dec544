manifest_version: 1
kind: workflow
workflow_id: conditional
version: 1
status: canonical
name: Write if safe
domain: mail
purpose: Write a message unless the text is a risk
execution_pattern: conditional
input_contract: {text: string}
output_contract: {text: string}
side_effects: []
agent_roles: {author: writer, reviewer: judge}
steps:
  - {step_id: judge, step_type: agent-driven, role: reviewer}
  - step_id: write
    step_type: agent-driven
    role: author
    when: {source: judge.result.risky, op: eq, value: false}
output:
  text: {$from: write.result.text, default: withheld}
