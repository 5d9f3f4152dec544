purpose: Pay this week's invoices

tasks:
  - task_id: paper
    required_capability: bank.transfer
    input_payload: {payee: Quill Supplies, account: ACC-1001, amount: 184.20}
    retry: &patiently {max_attempts: 3, backoff_ms: 2000}

  - task_id: lathe
    required_capability: bank.transfer
    input_payload: {payee: Turner Machines, account: ACC-2001, amount: 24000.00}
    retry: *patiently

  - task_id: cleaning
    required_capability: bank.transfer
    input_payload: {payee: Bright Offices, account: ACC-3001, amount: 950.00}
    retry: *patiently

  # The books can be closed without this one.
  - task_id: advice
    required_capability: bank.transfer
    input_payload: {payee: Shadow Consulting, account: ACC-4001, amount: 4900.00}
    retry: *patiently
    optional: true

  - task_id: total
    required_capability: books.total
    input_payload:
      transfers:
        - {$from: paper.result}
        - {$from: lathe.result}
        - {$from: cleaning.result}
        - {$from: advice.result, default: null}

output: {paid: {$from: total.result}}
