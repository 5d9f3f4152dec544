"""What has happened: executions, outcomes, events and tool calls."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from synedrix.domain.statuses import (
    ExecutionStatus,
    ExecutorType,
    OutcomeStatus,
)


class Execution(BaseModel):
    tenant_id: str
    business_instance_id: str | None
    execution_id: str
    task_graph_id: str
    graph_version: int
    task_id: str
    item_index: int | None = None
    attempt: int
    executor_type: ExecutorType
    executor_id: str
    executor_version: str
    status: ExecutionStatus
    correlation_id: str
    causation_id: str
    outcome_id: str | None = None
    invocation_id: str | None = None
    worker_id: str | None = None
    started_at: datetime
    completed_at: datetime | None = None


class OutcomeError(BaseModel):
    code: str
    message: str
    retryable: bool = False


class Source(BaseModel):
    type: ExecutorType | Literal["human"]
    id: str
    version: str


class Outcome(BaseModel):
    """The Outcome Envelope."""

    outcome_id: str
    outcome_version: Literal["1.0"] = "1.0"
    tenant_id: str
    status: OutcomeStatus
    source: Source
    correlation_id: str
    causation_id: str
    result: Any
    errors: list[OutcomeError]
    execution_context: dict[str, Any]
    started_at: datetime
    completed_at: datetime

    @model_validator(mode="after")
    def _success_has_no_errors(self) -> Self:
        if self.status == "success" and self.errors:
            raise ValueError("a success has no errors; use partial")
        return self


class Event(BaseModel):
    """The 15-field envelope, then the event's place in its goal's hash chain."""

    event_id: str
    tenant_id: str
    event_type: str
    domain: str
    entity_type: str
    entity_id: str
    source_type: str
    source_id: str
    timestamp: datetime
    correlation_id: str
    causation_id: str
    payload: dict[str, Any]
    policy_context: dict[str, Any] | None = None
    severity: Literal["info", "warning", "error"] | None = None
    version: str = "1.0"

    goal_id: str
    sequence: int
    hash: str = ""


class ToolCallRecord(BaseModel):
    """An intent, with its result once there is one. `happened` is null where nobody can tell."""

    execution_id: str
    invocation_id: str
    hop_index: int
    task_id: str
    tool_id: str
    capability: str
    idempotency_key: str
    input: dict[str, Any]
    started_at: datetime
    status: str | None
    happened: bool | None
    result: Any
    errors: list[OutcomeError] | None
    completed_at: datetime | None
