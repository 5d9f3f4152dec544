# yaml-language-server: $schema=../.schemas/manifest.json
manifest_version: 1
kind: policy
policy_id: refunds
version: 1
status: canonical
rules:
  # Any other refund is irreversible and has no rule, so it asks a person.
  - rule_id: small
    capability: payments.refund
    when: {source: input.amount, op: le, value: 100}
    decision: allow
