manifest_version: 1
kind: workflow
workflow_id: consensus
version: 1
status: canonical
name: A panel
domain: mail
purpose: Have two of three agree on whether a text is a risk
execution_pattern: consensus
input_contract: {text: string}
output_contract: {risky: boolean}
side_effects: []
agent_roles: {voter: judge, guard: os-agt-002}
on: risky
quorum: 2
steps:
  - {step_id: legal, step_type: agent-driven, role: voter}
  - {step_id: security, step_type: agent-driven, role: voter}
  - {step_id: sales, step_type: agent-driven, role: voter}
