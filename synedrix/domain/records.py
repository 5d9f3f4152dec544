"""The records of the spec, as they are stored and as clients see them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from synedrix.domain.errors import Problem
from synedrix.domain.plans.plan import ApprovalRule, Fallback, ForEach, PlanApproval, Remediation, Retry
from synedrix.domain.statuses import (
    ApprovalKind,
    ApprovalMode,
    ApprovalStatus,
    EdgeType,
    ExecutionStatus,
    ExecutorType,
    GraphStatus,
    OutcomeStatus,
    PlanningMode,
    SideEffectClass,
    TaskStatus,
    Trigger,
)

# What a link accepts of its source beside success: nothing; a skip, if another `any_of` source succeeded; a skip,
# because the reference has a default; anything.
Accepts = Literal["success", "any_of", "absence", "every_ending"]


class Deployed(BaseModel):
    """One activation of a release of an app."""

    app: str
    release_hash: str
    deployment_id: str


class Provenance(Deployed):
    # As `id@version`.
    manifest: str


class Planning(BaseModel):
    """How a goal that was not given its tasks got them."""

    mode: PlanningMode
    evidence: dict[str, Any]
    release: Provenance | None = None
    output_schema: dict[str, Any] | None = None


class Parent(BaseModel):
    """The task that a sub-goal runs for, and the execution that began it."""

    goal_id: str
    task_id: str
    execution_id: str
    depth: int


class Goal(BaseModel):
    tenant_id: str
    business_instance_id: str | None
    goal_id: str
    correlation_id: str
    submitter: str
    created_at: datetime
    purpose: str
    input: dict[str, Any]
    priority: int
    planning: Planning | None = None
    parent: Parent | None = None

    @property
    def may_be_awaited(self) -> bool:
        """By a task of another goal: its parent, or any that asks for the same workflow with the same input."""
        return bool(self.parent or (self.planning and self.planning.evidence.get("idempotency") == "input_hash"))


class TaskGraph(BaseModel):
    tenant_id: str
    business_instance_id: str | None
    task_graph_id: str
    goal_id: str
    graph_version: int
    planning_mode: PlanningMode
    status: GraphStatus
    created_by: str
    created_at: datetime
    activated_at: datetime | None = None
    completed_at: datetime | None = None
    superseded_at: datetime | None = None
    correlation_id: str
    graph_hash: str
    replan_trigger: Trigger | None = None
    replan_reason: str | None = None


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
    item_index: int | None = None
    release: Provenance | None = None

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
        return self.approval and ApprovalRule(**self.approval.model_dump(exclude={"when"}))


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


class Vote(BaseModel):
    principal: str
    roles: list[str]
    decision: Literal["approved", "rejected"]
    comment: str | None
    at: datetime


class Approval(BaseModel):
    tenant_id: str
    business_instance_id: str | None
    approval_id: str
    goal_id: str
    graph_version: int
    task_id: str
    item_index: int | None = None
    kind: ApprovalKind
    status: ApprovalStatus
    required_capability: str
    executor: ExecutorRef
    side_effect_class: SideEffectClass
    input: dict[str, Any]
    binding: str
    idempotency_key: str
    reasons: list[str]
    rules: list[ApprovalRule]
    votes: list[Vote]
    submitter: str
    created_at: datetime
    expires_at: datetime | None
    decided_at: datetime | None = None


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


class GoalSummary(BaseModel):
    goal_id: str
    tenant_id: str
    business_instance_id: str | None
    purpose: str
    submitter: str
    created_at: datetime
    status: GraphStatus
    graph_version: int


class GoalView(Goal):
    output: Any
    paused: bool
    event_count: int
    graph: TaskGraph
    tasks: list[Task]
    edges: list[TaskEdge]
    executions: list[Execution]
    approvals: list[Approval]
    warnings: list[Problem] = []

    @property
    def status(self) -> GraphStatus:
        return self.graph.status

    def task(self, task_id: str) -> Task:
        """The task with this id, or `KeyError`."""
        for task in self.tasks:
            if task.task_id == task_id:
                return task
        raise KeyError(task_id)
