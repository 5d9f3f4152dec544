- {manifest_version: 1, kind: app, name: patterns, version: 1, status: canonical}

- manifest_version: 1
  kind: tool
  capability: text.tidy
  version: 1
  status: canonical
  handler: handlers.py:tidy
  side_effect_class: none

- manifest_version: 1
  kind: agent
  agent_id: writer
  capability: text.write
  version: 1
  status: canonical
  model_object: handlers.py:writer
  instructions: Rewrite the text as a message to a customer.
  input: {text: string}
  output: {text: string}

- manifest_version: 1
  kind: agent
  agent_id: critic
  capability: text.criticise
  version: 1
  status: canonical
  model_object: handlers.py:critic
  instructions: Judge whether the message is polite.

- manifest_version: 1
  kind: agent
  agent_id: judge
  capability: text.judge
  version: 1
  status: canonical
  model_object: handlers.py:judge
  instructions: Say whether sending this text would be a risk.
  input: {text: string}
  output: {risky: boolean}

- manifest_version: 1
  kind: agent
  agent_id: editor
  capability: text.summarise
  version: 1
  status: canonical
  model_object: handlers.py:editor
  instructions: Sum up these opinions.
  output: {text: string}

- manifest_version: 1
  kind: agent
  agent_id: manager
  capability: text.manage
  version: 1
  status: canonical
  model_object: handlers.py:manager
  instructions: Ask the panel, and then say what to do.
  output: {text: string}
