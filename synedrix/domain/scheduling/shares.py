"""How much a tenant or an executor may run."""

from typing import Annotated

from pydantic import Field

from synedrix.domain.values.forms import Form, matching

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
Concurrency = Annotated[int, Field(ge=1, le=1_000_000)]
Rate = Annotated[
    str, matching(rf"[1-9][0-9]{{0,8}}/({'|'.join(_SECONDS)})", "like 10/second, 600/minute, 50/hour or 9/day")
]
Priority = Annotated[int, Field(ge=1, le=5)]
DEFAULT_PRIORITY = 3


class Share(Form):
    """What the operator allows one tenant. Priority 1 is the first."""

    concurrency: Concurrency | None = None
    rate: Rate | None = None
    top_priority: Priority = 1


def parse_rate(rate: str) -> tuple[int, int]:
    """Starts allowed in each window, and the window in seconds."""
    count, _, unit = rate.partition("/")
    return int(count), _SECONDS[unit]
