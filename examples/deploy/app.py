"""Releasing a service. A folder stands in for the fleet, with one file for the version that each pool runs."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from synedrix import App, TaskError

app = App("deploy")

FLEET = Path("fleet")
ERRORS_PER_THOUSAND = {"2.0": 140}
Pool = Literal["canary", "production"]


class Release(BaseModel):
    version: str


@app.function("fleet.version")
def running(pool: Pool) -> Release:
    file = FLEET / pool
    return Release(version=file.read_text() if file.exists() else "1.0")


@app.function("fleet.check")
def check(pool: Pool, most_errors: int) -> None:
    errors = ERRORS_PER_THOUSAND.get(running(pool).version, 1)
    if errors > most_errors:
        raise TaskError("unhealthy", f"{errors} of 1,000 requests failed")


@app.tool("fleet.release", side_effect_class="low", idempotent=True)
def release(pool: Pool, version: str) -> Release:
    """Setting a version twice is the same as setting it once, so this needs no key."""
    FLEET.mkdir(exist_ok=True)
    (FLEET / pool).write_text(version)
    return Release(version=version)
