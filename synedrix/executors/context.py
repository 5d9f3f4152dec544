"""What an executor is told about its call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from synedrix.domain.events import naming_fault
from synedrix.executors.results import storable

_MOST_EVENTS = 100
_MOST_EVENT_BYTES = 64 * 1024


@dataclass(kw_only=True)
class Context:
    tenant_id: str
    goal_id: str
    task_id: str
    correlation_id: str
    idempotency_key: str
    attempt: int = 1
    business_instance_id: str | None = None
    submitter: str = ""
    approvers: Sequence[str] = ()
    escalation_approved: bool = False
    wait_token: str | None = None
    # Set when the call should stop. A plain function cannot be interrupted, so a long one should look here.
    cancelled: bool = False
    events: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    def emit(self, event_type: str, payload: dict[str, Any] | None = None) -> None:
        """Add an event to the goal's record. It is stored with this attempt's outcome."""
        if fault := naming_fault(event_type):
            raise ValueError(f"cannot emit {event_type!r}: {fault}")
        if len(self.events) >= _MOST_EVENTS:
            raise ValueError(f"one call may emit at most {_MOST_EVENTS} events")
        stored = storable(dict(payload or {}), "payload", _MOST_EVENT_BYTES, 32)
        if stored.get("tenant_id", self.tenant_id) != self.tenant_id:
            raise ValueError("an event's tenant is its goal's, and cannot be set")
        self.events.append((event_type, stored))
