manifest_version: 1
kind: workflow
workflow_id: fan-out-fan-in
version: 1
status: canonical
name: Two opinions
domain: mail
purpose: Get two opinions, and sum them up
execution_pattern: fan-out-fan-in
input_contract: {text: string}
output_contract: {text: string}
side_effects: []
agent_roles: {reviewer: judge, chair: editor}
steps:
  - {step_id: legal, step_type: agent-driven, role: reviewer}
  - {step_id: security, step_type: agent-driven, role: reviewer}
  - {step_id: summary, step_type: agent-driven, role: chair}
