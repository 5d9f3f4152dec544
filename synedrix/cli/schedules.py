"""`schedules add`, `schedules list` and `schedules remove`."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from synedrix.cli.options import AsJson, connect, read, read_input
from synedrix.cli.problems import about, reply_and_warn
from synedrix.cli.terminal import as_page, reply, safe, table


async def add(
    plan: Annotated[str, typer.Argument(metavar="PLAN", help="A file with a plan, or that names a recipe.")],
    cron: Annotated[str, typer.Option("--cron", metavar="LINE", help='Such as "0 9 * * MON-FRI", or "@every 10m".')],
    time_zone: Annotated[str, typer.Option(metavar="NAME", help="Such as Europe/Berlin.")] = "UTC",
    input: Annotated[str | None, typer.Option("--input", metavar="JSON|@FILE", help="Replaces the plan's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Submit a new goal at set times."""
    document, values = read(plan), read_input(input)
    async with connect() as client:
        with about(plan):
            made = await client.add_schedule(document, cron=cron, time_zone=time_zone, input=values)
    times = (f"  {_on_the_clock(time, made.time_zone)}" for time in made.next_times)
    done = f"Added the schedule {made.schedule_id}."
    reply_and_warn(as_json, made, made.warnings, plan, done, "Its next times:", *times)


def _on_the_clock(time: datetime, time_zone: str) -> str:
    # The server may know a zone that this machine does not.
    with suppress(KeyError):
        time = time.astimezone(ZoneInfo(time_zone))
    return f"{time:%a %Y-%m-%d %H:%M:%S %Z}"


async def show(as_json: AsJson = False) -> None:
    """List schedules, each with its next time, and its last goal or what stopped that."""
    async with connect() as client:
        found = await client.schedules()
    warnings = (replace(each, message=f"{s.schedule_id}: {each.message}") for s in found for each in s.warnings)
    rows = []
    for s in found:
        following = _on_the_clock(s.next_times[0], s.time_zone) if s.next_times else "never"
        last = safe(s.last_error or s.last_goal_id or "", 200)
        rows.append((s.schedule_id, safe(f"{s.cron} ({s.time_zone})"), following, safe(s.submitter), last))
    lines = table(rows, ("SCHEDULE", "WHEN", "NEXT", "AS", "LAST"), "There is no schedule.")
    reply_and_warn(as_json, as_page(found), warnings, "", *lines)


async def remove(schedule_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """End a schedule. Its goals go on."""
    async with connect() as client:
        await client.remove_schedule(schedule_id)
    reply(as_json, {"removed": schedule_id}, "Removed.")
