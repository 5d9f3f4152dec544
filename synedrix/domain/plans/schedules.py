"""A goal that is submitted anew at set times."""

from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Any

from pydantic import BaseModel

from synedrix.domain.errors import Problem, Refused
from synedrix.domain.plans.cron import read_cron
from synedrix.domain.values.forms import Form, matching

# After an outage, the times that were missed are made up for as far back as this.
CATCH_UP = timedelta(minutes=10)


class NewSchedule(Form):
    """`goal` is a plan, or names a recipe or a capability."""

    cron: Annotated[
        str, matching(r"[A-Za-z0-9@*?/,\- ]{1,200}", 'a cron line, such as "0 9 * * MON-FRI" or "@every 10m"')
    ]
    time_zone: Annotated[str, matching(r"[A-Za-z0-9_+\-/]{1,64}", "a name such as Europe/Berlin")] = "UTC"
    goal: dict[str, Any]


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
    next_times: list[datetime] = []
    warnings: list[Problem] = []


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
