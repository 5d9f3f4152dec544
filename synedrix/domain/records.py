"""The records of the spec, as they are stored and as clients see them."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from synedrix.domain.errors import Problem
from synedrix.domain.plans.plan import (
    ApprovalRule,
    Compensate,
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
from synedrix.domain.values import Json, newer

CORE_APP = "core"
TIMER, RECEIVE, ASK, SETTLE = "core.wait", "core.receive", "core.ask", "core.settle"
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
    compensate: Compensate = "auto"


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
    labels: dict[str, str] = {}
    # Set if a schedule began it, if a trigger did, or if it undoes another goal.
    scheduled_for: datetime | None = None
    message: dict[str, str] | None = None
    compensates: str | None = None

    @property
    def facts(self) -> dict[str, Json]:
        """What `goal.…` reads."""
        facts: dict[str, Json] = {"input": self.input, "submitter": self.submitter}
        if self.scheduled_for:
            facts["scheduled_for"] = f"{self.scheduled_for:%Y-%m-%dT%H:%M:%SZ}"
        return facts | {"message": self.message} if self.message else facts

    @property
    def may_be_awaited(self) -> bool:
        """By a task of another goal."""
        return bool(self.parent or self.compensates or self.is_shared)

    @property
    def is_shared(self) -> bool:
        """By all that ask for the same workflow with the same input."""
        return bool(self.planning and self.planning.evidence.get("idempotency") == "input_hash")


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
    # Of `core.ask`: its `question`, `schema` and `context`, and then what was answered.
    form: dict[str, Any] | None = None
    answer: Any = None
    # One for each rule, if any rule has some. Deputies are the roles that it has been escalated to so far.
    follow_ups: list[FollowUp | None] | None = None
    deputies: list[list[str]] | None = None

    @property
    def whole_rules(self) -> list[ApprovalRule]:
        follow_ups = self.follow_ups or [None] * len(self.rules)
        return list(map(ApprovalRule.following_up, self.rules, follow_ups))

    @property
    def deciders(self) -> list[ApprovalRule]:
        """The rules as they stand now, with their deputies."""
        if not self.deputies:
            return self.rules
        pairs = zip(self.rules, self.deputies, strict=True)
        return [rule.model_copy(update={"roles": list(dict.fromkeys(rule.roles + more))}) for rule, more in pairs]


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
    labels: dict[str, str] = {}
    parent: Parent | None = None
    compensates: str | None = None
    compensation_goal_id: str | None = None


class GoalView(Goal):
    output: Any
    paused: bool
    # The goal that undoes this one.
    compensation_goal_id: str | None = None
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
