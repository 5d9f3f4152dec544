"""What passes between the control plane and whoever runs an execution."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from synedrix.domain.catalog import ExecutorKey
from synedrix.domain.statuses import OutcomeStatus

MOST_EVENTS = 100
MOST_EVENT_BYTES = 64 * 1024
MOST_EVENT_DEPTH = 32


class Lease(Struct, frozen=True):
    tenant_id: str
    execution_id: str
    # Made by the worker, so that a claim whose answer was lost can be repeated.
    lease_id: str


class Work(Struct, kw_only=True):
    """One call to make."""

    executor: ExecutorKey
    input: dict[str, Any]
    timeout_ms: int
    gated: bool
    call: dict[str, Any]
    goal_id: str
    task_id: str
    correlation_id: str
    idempotency_key: str
    attempt: int
    authors: list[str] = []
    approvers: list[str] = []
    escalation_approved: bool = False
    wait_token: str | None = None


class Report(Struct, kw_only=True):
    """How a call ended. `lost` is from a worker that gave up, and `waiting` asks to be called again later."""

    status: OutcomeStatus | Literal["waiting", "lost"]
    result: Any = None
    errors: list[dict[str, Any]] = []
    reason: Literal["executor_error", "timeout", "input_invalid", "output_invalid"] = "executor_error"
    no_effect: bool = False
    events: list[tuple[str, dict[str, Any]]] = []
    context: dict[str, Any] = {}
    wait_seconds: float = 0
    wait_until: datetime | None = None
    wait_token: str | None = None
