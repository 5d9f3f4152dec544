"""A goal that is submitted anew at set times."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel

from synedrix.domain.forms import Form, matching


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
