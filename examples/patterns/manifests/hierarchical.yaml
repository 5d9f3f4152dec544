manifest_version: 1
kind: workflow
workflow_id: hierarchical
version: 1
status: canonical
name: A manager and a panel
domain: mail
purpose: Decide what to do with a text, having asked a panel
execution_pattern: hierarchical
input_contract: {text: string}
output_contract: {text: string}
side_effects: []
agent_roles: {lead: manager}
steps:
  - {step_id: manage, step_type: agent-driven, role: lead}
  - {step_id: panel, step_type: agent-driven, workflow: consensus}
