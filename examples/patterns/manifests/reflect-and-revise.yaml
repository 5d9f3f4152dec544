manifest_version: 1
kind: workflow
workflow_id: reflect-and-revise
version: 1
status: canonical
name: Write with a critic
domain: mail
purpose: Write again until a critic is content
execution_pattern: reflect-and-revise
input_contract: {text: string}
output_contract: {text: string}
side_effects: []
agent_roles: {author: writer, reviewer: critic}
threshold: 0.8
steps:
  - {step_id: write, step_type: agent-driven, role: author}
  - {step_id: criticise, step_type: agent-driven, role: reviewer}
