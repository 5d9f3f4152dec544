"""A goal that is submitted anew at set times."""

from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from synedrix.domain.errors import Problem, Refused, refused
from synedrix.domain.plans.cron import read_cron
from synedrix.domain.plans.plan import DAY_MS
from synedrix.domain.statuses import GraphStatus
from synedrix.domain.values.forms import Form, matching

Overlap = Literal["allow", "skip", "queue", "cancel_previous"]
Cause = Literal["time", "now", "backfill"]
MOST_QUEUED = 1000
INSTANT = timedelta(microseconds=1)
_CATCH_UP_MS = 600_000
_Time = Annotated[AwareDatetime, Field(strict=False)]


class NewSchedule(Form):
    """`goal` is a plan, or names a recipe or a capability."""

    cron: Annotated[
        str, matching(r"[A-Za-z0-9@*?/,\- ]{1,200}", 'a cron line, such as "0 9 * * MON-FRI" or "@every 10m"')
    ]
    time_zone: Annotated[str, matching(r"[A-Za-z0-9_+\-/]{1,64}", "a name such as Europe/Berlin")] = "UTC"
    goal: dict[str, Any]
    overlap: Overlap = Field("allow", description="What a time does while an earlier goal has not ended")
    catch_up_ms: int = Field(_CATCH_UP_MS, ge=0, le=366 * DAY_MS, description="How late a time may still be run")


class Run(BaseModel):
    """One time of a schedule, and what came of it. With `until`, it stands for all the times up to then."""

    scheduled_for: datetime
    until: datetime | None = None
    cause: Cause = "time"
    # Of a run that is made now or for a past time. They cannot approve its calls.
    asked_by: str | None = None
    state: Literal["queued", "starting", "started", "skipped", "missed", "refused"] = "queued"
    goal_id: str | None = None
    status: GraphStatus | None = None
    reason: str | None = None


class Schedule(BaseModel):
    schedule_id: str
    business_instance_id: str | None
    key_id: str
    submitter: str
    cron: str
    time_zone: str
    goal: dict[str, Any]
    created_at: datetime
    last_fired_at: datetime | None
    last_goal_id: str | None
    last_error: str | None
    overlap: Overlap = "allow"
    catch_up_ms: int = _CATCH_UP_MS
    paused: bool = False
    next_times: list[datetime] = []
    queued: int = 0
    # Both lists have the newest first. The total counts the entries that have dropped out too.
    latest_goals: list[Run] = []
    not_run: list[Run] = []
    not_run_total: int = 0
    warnings: list[Problem] = []


class Backfill(Form):
    """Both ends count. `end` is now by default."""

    start: _Time
    end: _Time | None = None


class Backfilled(BaseModel):
    """`existing` are the times that have a goal already, or wait for one."""

    queued: list[datetime]
    existing: list[datetime]


def check_times(new: NewSchedule, now: datetime) -> None:
    times, warnings = read_cron(new.cron, new.time_zone)
    if not next(times.after(now), None):
        raise Refused([Problem("invalid_document", "this never fires: no date to come matches it", "cron")], warnings)


def with_next_times(schedule: Schedule, now: datetime) -> Schedule:
    try:
        times, warnings = read_cron(schedule.cron, schedule.time_zone)
    except Refused as refusal:
        return schedule.model_copy(update={"warnings": refusal.errors})
    return schedule.model_copy(update={"next_times": list(islice(times.after(now), 5)), "warnings": warnings})


def past_times(schedule: Schedule, asked: Backfill, now: datetime) -> list[datetime]:
    end = asked.end or now
    if end > now:
        raise refused("invalid_request", "must not be in the future. Leave it out for now", "end")
    if not datetime(1970, 1, 1, tzinfo=UTC) <= asked.start <= end:
        raise refused("invalid_request", "must be from 1970 on, and not after the end", "start")
    times = read_cron(schedule.cron, schedule.time_zone)[0].after(asked.start.astimezone(UTC) - INSTANT)
    found = list(islice(takewhile(lambda time: time <= end, times), MOST_QUEUED + 1))
    if len(found) > MOST_QUEUED:
        message = (
            f"the span has more than {MOST_QUEUED:,} times. End it at {stamp(found[-2])}, and ask again from there"
        )
        raise refused("limit_exceeded", message, "end")
    if not found:
        raise refused("invalid_request", "the schedule has no time in this span", "start")
    return found


def stamp(time: datetime) -> str:
    """Only a run that was asked for by hand has parts of a second."""
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")
