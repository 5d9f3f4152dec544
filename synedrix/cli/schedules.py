"""`schedules add`, `schedules list` and `schedules remove`."""

from typing import Annotated

import typer

from synedrix.cli.options import AsJson, connect, read, read_input
from synedrix.cli.problems import about
from synedrix.cli.terminal import safe, say, say_items, say_json, table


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
    return say_json(made) if as_json else say(f"Added the schedule {made.schedule_id}.")


async def show(as_json: AsJson = False) -> None:
    """List schedules, each with its last goal or what stopped that."""
    async with connect() as client:
        found = await client.schedules()
    if as_json:
        return say_items(found)
    rows = [
        (
            s.schedule_id,
            safe(f"{s.cron} ({s.time_zone})"),
            safe(s.submitter),
            safe(s.last_error or s.last_goal_id or "", 200),
        )
        for s in found
    ]
    return say(*table(rows, ("SCHEDULE", "WHEN", "AS", "LAST")) if rows else ["There is no schedule."])


async def remove(schedule_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """End a schedule. Its goals go on."""
    async with connect() as client:
        await client.remove_schedule(schedule_id)
    return say_json({"removed": schedule_id}) if as_json else say("Removed.")
