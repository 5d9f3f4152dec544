"""Requests for a person's decision."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from synedrix.domain.plans.plan import (
    ApprovalRule,
    FollowUp,
)
from synedrix.domain.records.tasks import (
    ExecutorRef,
)
from synedrix.domain.statuses import (
    ApprovalKind,
    ApprovalStatus,
    SideEffectClass,
)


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
