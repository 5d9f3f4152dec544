"""Tasks, and the edges between them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from synedrix.domain.plans.plan import (
    ApprovalRule,
    Compensation,
    Fallback,
    FollowUp,
    ForEach,
    Group,
    PlanApproval,
    Remediation,
    Repeat,
    Retry,
)
from synedrix.domain.records.goals import Provenance
from synedrix.domain.statuses import (
    ApprovalMode,
    EdgeType,
    ExecutorType,
    SideEffectClass,
    TaskStatus,
)
from synedrix.domain.values import newer

CORE_APP = "core"
TIMER, RECEIVE, ASK, SETTLE = "core.wait", "core.receive", "core.ask", "core.settle"
# What a link accepts of its source beside success: nothing; a skip, if another `any_of` source succeeded; a skip,
# because the reference has a default; anything.
Accepts = Literal["success", "any_of", "absence", "every_ending"]


class ExecutorRef(BaseModel):
    type: ExecutorType
    id: str
    version: str


class TaskDefinition(BaseModel):
    """The part of a task that is fixed for a graph version."""

    task_id: str
    task_type: str
    purpose: str
    required_capability: str
    executor: ExecutorRef
    input_payload: dict[str, Any]
    timeout_ms: int
    side_effect_class: SideEffectClass
    policy_required: bool
    approval_mode: ApprovalMode
    idempotency_required: bool
    idempotent: bool
    optional: bool
    when: Any
    approval: PlanApproval | None
    retry: Retry
    fallback: Fallback | None
    remediation: Remediation | None
    app: str
    inline: bool
    active_tool_set: list[str] | None = None
    for_each: ForEach | None = None
    # Of an item or a round.
    item_index: int | None = None
    release: Provenance | None = None
    repeat: Repeat | None = newer()
    race: str | None = newer()
    group: Group | None = newer()
    compensation: Compensation | None = newer()
    follow_up: FollowUp | None = newer()

    @property
    def has_instances(self) -> bool:
        """Its items or its rounds make the calls."""
        return self.item_index is None and bool(self.for_each or self.repeat)

    @property
    def only_waits(self) -> bool:
        """It needs no worker."""
        return (
            self.app == CORE_APP and self.required_capability in (TIMER, RECEIVE, ASK, SETTLE) and not self.has_effect
        )

    @property
    def takes_a_slot(self) -> bool:
        return not (self.inline or self.only_waits)

    @property
    def has_effect(self) -> bool:
        return self.side_effect_class != "none"

    @property
    def call_position(self) -> str | None:
        """Tells apart the calls that one task makes."""
        return None if self.item_index is None else f"item-{self.item_index}"

    @property
    def calling_agent(self) -> str | None:
        return None

    @property
    def approval_rule(self) -> ApprovalRule | None:
        if not self.approval:
            return None
        return ApprovalRule(**self.approval.model_dump(exclude={"when"})).following_up(self.follow_up)


class ToolDefinition(TaskDefinition):
    """One tool call of an agent's task, in the form in which the gate judges a task."""

    position: str
    agent_id: str

    @property
    def call_position(self) -> str:
        return self.position if self.item_index is None else f"item-{self.item_index}/{self.position}"

    @property
    def calling_agent(self) -> str:
        return self.agent_id


class Reason(BaseModel):
    code: str
    message: str | None


class Item(BaseModel):
    item: Any
    status: TaskStatus
    reason: Reason | None
    result: Any


class Task(TaskDefinition):
    tenant_id: str
    business_instance_id: str | None
    task_graph_id: str
    graph_version: int
    status: TaskStatus
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    input: dict[str, Any] | None
    outcome_id: str | None
    result: Any
    reason: Reason | None
    items: list[Item] | None = None
    sub_goal_id: str | None = None


class Link(BaseModel):
    """An edge, apart from the graph version that holds it."""

    source_task_id: str
    target_task_id: str
    edge_type: EdgeType
    accepts: Accepts
    condition: Any = None


class TaskEdge(Link):
    tenant_id: str
    edge_id: str
    task_graph_id: str
    graph_version: int
