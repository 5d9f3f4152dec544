- {manifest_version: 1, kind: app, name: research, version: 1, status: canonical}

- manifest_version: 1
  kind: tool
  capability: searxng.search
  version: 1
  status: canonical
  handler: handlers.py:search
  side_effect_class: none

- manifest_version: 1
  kind: agent
  agent_id: poc-agt-001
  capability: research.answer
  version: 1
  status: canonical
  runtime_engine: langgraph
  model_object: handlers.py:model
  instructions: Answer the question from what a search finds, and name your sources.
  tools: [searxng.search]
  max_iterations: 5
  input: {question: string}
  output: &answer
    answer: string
    sources: {type: array, items: {type: string}}

# The loop is the agent's own and is bounded there, so the workflow is a straight line.
- manifest_version: 1
  kind: workflow
  workflow_id: WF-OS-POC-001
  version: 1
  status: canonical
  name: Research a question
  domain: research
  purpose: Answer a question from the web, with sources
  execution_pattern: sequential
  input_contract: {question: {type: string, minLength: 1}}
  output_contract: *answer
  agent_roles: {researcher: poc-agt-001}
  tool_dependencies: [searxng.search]
  side_effects: []
  steps:
    - {step_id: research, step_type: agent-driven, role: researcher}
