manifest_version: 1
kind: workflow
workflow_id: sequential
version: 1
status: canonical
name: Tidy, then write
domain: mail
purpose: Tidy a text, and write a message from it
execution_pattern: sequential
input_contract: {text: string}
output_contract: {text: string}
side_effects: []
agent_roles: {author: writer}
tool_dependencies: [text.tidy]
steps:
  - {step_id: tidy, step_type: deterministic, capability: text.tidy}
  - step_id: write
    step_type: agent-driven
    role: author
    input_payload: {text: {$from: tidy.result.text}}
