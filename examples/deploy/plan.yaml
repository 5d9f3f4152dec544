purpose: Release to the canary, then to production or back
input: {version: "2.0"}

tasks:
  - task_id: before
    required_capability: fleet.version
    input_payload: {pool: canary}

  - task_id: canary
    required_capability: fleet.release
    requires: [before]
    input_payload: {pool: canary, version: {$from: goal.input.version}}
    retry: {max_attempts: 3}

  # A real release would soak for longer. No worker is held meanwhile.
  - task_id: soak
    required_capability: core.wait
    requires: [canary]
    input_payload: {seconds: 0.2}

  - task_id: health
    required_capability: fleet.check
    requires: [soak]
    input_payload: {pool: canary, most_errors: 10}

  - task_id: rollback
    required_capability: fleet.release
    when: {source: health.status, op: ne, value: succeeded}
    input_payload: {pool: canary, version: {$from: before.result.version}}
    retry: {max_attempts: 5}

  # A plan may raise a side effect's class. With no policy rule, a high one asks a person.
  - task_id: promote
    required_capability: fleet.release
    requires: [health]
    side_effect_class: high
    input_payload: {pool: production, version: {$from: goal.input.version}}
    retry: {max_attempts: 3}

output:
  promoted: {$from: promote.result.version}
  rolled_back_to: {$from: rollback.result.version}
