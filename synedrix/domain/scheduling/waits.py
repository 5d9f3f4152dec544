"""The one wait: whatever a call waits for, and the table of how each kind can end."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from synedrix.domain.statuses import IllegalTransition, TaskStatus

WaitKind = Literal[
    "approval", "escalation", "outcome_unknown", "form", "timer", "retry", "sub_goal", "callback", "message",
    "effect", "effect_unknown",
]  # fmt: skip
WaitEnd = Literal["approved", "rejected", "answered", "expired", "timed_out", "withdrawn"]
# `resume` leads back to the gate. With `finish`, the answer is the call's own.
Then = Literal["resume", "stop", "finish", "time_out", "nothing"]


class Kind(NamedTuple):
    """How a task shows that it waits for this, and what follows each way that the wait can end."""

    status: TaskStatus
    reason_code: str | None
    event_type: str
    ends: dict[WaitEnd, Then]


_BY_PEOPLE: dict[WaitEnd, Then] = {"approved": "resume", "rejected": "stop", "expired": "stop"}
_BY_TIME: dict[WaitEnd, Then] = {"expired": "resume", "timed_out": "time_out"}
KINDS: dict[WaitKind, Kind] = {
    "approval": Kind("waiting_approval", "approval_required", "task.suspended", _BY_PEOPLE),
    "escalation": Kind("waiting_approval", "escalated", "task.suspended", _BY_PEOPLE),
    "outcome_unknown": Kind(
        "waiting_approval", "outcome_unknown", "task.suspended", {"approved": "finish", "rejected": "resume"}
    ),
    "form": Kind(
        "waiting_approval",
        "answer_required",
        "task.suspended",
        {**_BY_PEOPLE, "approved": "finish", "timed_out": "time_out"},
    ),
    "timer": Kind("running", None, "task.waited", _BY_TIME),
    "sub_goal": Kind("running", None, "task.waited", {**_BY_TIME, "answered": "resume"}),
    "callback": Kind("running", None, "task.waited", {**_BY_TIME, "answered": "finish"}),
    "message": Kind("running", None, "task.waited", {"answered": "finish", "timed_out": "time_out"}),
    # An undoing waits to learn how an effect of the first goal ended: from its worker, and failing that from a person.
    "effect": Kind("running", None, "task.waited", {"answered": "finish"}),
    "effect_unknown": Kind(
        "waiting_approval",
        "outcome_unknown",
        "task.suspended",
        {"approved": "finish", "rejected": "finish", "answered": "finish"},
    ),
    "retry": Kind("retrying", None, "task.retry_scheduled", {"expired": "resume"}),
}


class Wait(Struct, frozen=True, omit_defaults=True):
    """Its fields are stored under these names."""

    kind: WaitKind
    # What an answer names: the request, the sub-goal, or a message's address.
    key: str | None = None
    deadline: datetime | None = None
    # Whether the deadline is the task's timeout, and not the time that the call asked for.
    times_out: bool = False
    # When its request is next reminded of or escalated.
    follow_up_at: datetime | None = None
    # The messages that broke its schema.
    passed_over: tuple[str, ...] = ()

    @property
    def due_at(self) -> datetime | None:
        return min(filter(None, (self.deadline, self.follow_up_at)), default=None)

    def then(self, end: WaitEnd) -> Then:
        if not (then := "nothing" if end == "withdrawn" else KINDS[self.kind].ends.get(end)):
            raise IllegalTransition(f"a wait for {self.kind} cannot end as {end}")
        return then
