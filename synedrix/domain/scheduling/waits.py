"""The one wait: whatever a call waits for, and the table of how each kind can end."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from synedrix.domain.statuses import IllegalTransition, TaskStatus

WaitKind = Literal["approval", "escalation", "outcome_unknown", "timer", "retry", "sub_goal", "callback"]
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
    "timer": Kind("running", None, "task.waited", _BY_TIME),
    "sub_goal": Kind("running", None, "task.waited", {**_BY_TIME, "answered": "resume"}),
    "callback": Kind("running", None, "task.waited", {**_BY_TIME, "answered": "finish"}),
    "retry": Kind("retrying", None, "task.retry_scheduled", {"expired": "resume"}),
}


class Wait(Struct, frozen=True, omit_defaults=True):
    """Its fields are stored under these names."""

    kind: WaitKind
    # What an answer names: the request, or the sub-goal.
    key: str | None = None
    deadline: datetime | None = None
    # Whether the deadline is the task's timeout, and not the time that the call asked for.
    times_out: bool = False

    def then(self, end: WaitEnd) -> Then:
        if not (then := "nothing" if end == "withdrawn" else KINDS[self.kind].ends.get(end)):
            raise IllegalTransition(f"a wait for {self.kind} cannot end as {end}")
        return then
