policy_id: payments
rules:
  - rule_id: routine
    capability: bank.transfer
    when: {source: input.amount, op: le, value: 10000}
    decision: allow

  - rule_id: two-people
    capability: bank.transfer
    when: {source: input.amount, op: gt, value: 10000}
    decision: require_approval
    approval: {roles: [finance], quorum: 2}
    reason: Over 10,000 needs two people from finance

  - rule_id: barred-payees
    capability: bank.transfer
    when: {source: input.payee, op: in, value: [Shadow Consulting, Phantom Freight]}
    decision: block
    reason: This payee is barred
