manifest_version: 1
kind: workflow
workflow_id: parallel
version: 1
status: canonical
name: Write and judge
domain: mail
purpose: Write a message and judge the text, side by side
execution_pattern: parallel
input_contract: {text: string}
output_contract: {text: string, risky: boolean}
side_effects: []
agent_roles: {author: writer, reviewer: judge}
steps:
  - {step_id: write, step_type: agent-driven, role: author}
  - {step_id: judge, step_type: agent-driven, role: reviewer}
output:
  text: {$from: write.result.text}
  risky: {$from: judge.result.risky}
