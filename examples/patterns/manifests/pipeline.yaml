manifest_version: 1
kind: workflow
workflow_id: pipeline
version: 1
status: canonical
name: Tidy, write, judge
domain: mail
purpose: Pass a text through three stages, each given the last one's result
execution_pattern: pipeline
input_contract: {text: string}
output_contract: {risky: boolean}
side_effects: []
agent_roles: {author: writer, reviewer: judge}
tool_dependencies: [text.tidy]
steps:
  - {step_id: tidy, step_type: deterministic, capability: text.tidy}
  - {step_id: write, step_type: agent-driven, role: author}
  - {step_id: judge, step_type: agent-driven, role: reviewer}
