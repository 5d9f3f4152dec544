"""The twelve agents of Synedrix itself. Only two of them use a model: the rest are the runtime's own code."""

from typing import NamedTuple


class OsAgent(NamedTuple):
    agent_id: str
    name: str
    family: str
    decision_scope: str
    does: str


OS_AGENTS = [
    OsAgent(f"os-agt-{number:03}", *row)
    for number, row in enumerate(
        [
            ("Orchestrator", "control", "execute", "Plans, schedules and replans goals"),
            ("Policy Guard", "control", "approve", "Judges each call at the gate"),
            ("Registry", "control", "recommend", "Says which executor to use, by availability and record"),
            ("HITL Gateway", "control", "approve", "Puts requests to people, and counts their votes"),
            ("Analytics", "intelligence", "recommend", "Gives success, duration, approval wait and tokens"),
            ("Forecasting", "intelligence", "recommend", "Says when a goal should finish"),
            ("Anomaly Detection", "intelligence", "recommend", "Finds tasks that are unusually slow or failing"),
            ("Audit & Lineage", "observability", "recommend", "Exports and verifies records. It is never a tool"),
            ("Chat", "intelligence", "recommend", "Answers questions about goals, with read-only tools"),
            ("Memory Curator", "control", "execute", "Commits, promotes and erases memory"),
            ("Consolidation", "intelligence", "recommend", "Proposes lessons from past outcomes"),
            ("Memory Access Broker", "control", "approve", "Decides what each recall and proposal may reach"),
        ],
        1,
    )
]
