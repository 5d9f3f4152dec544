"""The refund desk that `synedrix demo` runs: `desk.py` is the app, and `refund.yaml` the plan."""

# Under SYNEDRIX_HOME.
LEDGER = "demo/ledger.jsonl"
OUTBOX = "demo/outbox.jsonl"
