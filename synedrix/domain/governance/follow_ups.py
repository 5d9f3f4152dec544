"""What happens to a request while nobody decides it: reminders, and deputies who may decide too."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import structs

from synedrix.domain.records import Approval
from synedrix.domain.scheduling.calls import Call
from synedrix.domain.scheduling.step import HITL_GATEWAY, Step
from synedrix.domain.scheduling.tasks import TaskState

_MS = timedelta(milliseconds=1)


def _next_reminders(request: Approval, after: datetime) -> Iterator[datetime]:
    for follow_up in request.follow_ups or ():
        if every := follow_up and follow_up.remind_every_ms:
            yield request.created_at + ((after - request.created_at) // (every * _MS) + 1) * every * _MS


def next_after(request: Approval, now: datetime) -> datetime | None:
    escalations = (each for follow_up in request.follow_ups or () if follow_up for each in follow_up.escalate or ())
    times = [*(request.created_at + each.after_ms * _MS for each in escalations), *_next_reminders(request, now)]
    return min((time for time in times if time > now), default=None)


def follow_up(step: Step, task: TaskState, call: Call) -> None:
    """Reminders that were missed, as in an outage, become one."""
    request, wait = call.request, call.wait
    assert request and request.follow_ups and wait and wait.follow_up_at
    age = step.now - request.created_at
    deputies = [
        sorted({role for each in rule.escalate or () if each.after_ms * _MS <= age for role in each.roles})
        for rule in request.whole_rules
    ]
    if any(deputies) and deputies != request.deputies:
        request.deputies = deputies
        task.cause = step.emit_for_request(request, "approval.escalated", task.cause, HITL_GATEWAY, deputies=deputies)
    if any(time <= step.now for time in _next_reminders(request, wait.follow_up_at - timedelta.resolution)):
        roles = sorted({role for rule in request.deciders for role in rule.roles})
        task.cause = step.emit_for_request(request, "approval.reminded", task.cause, HITL_GATEWAY, roles=roles)
    call.wait = structs.replace(wait, follow_up_at=next_after(request, step.now))
    step.touch(task)
