"""The `schedules` commands."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

import typer

from synedrix.cli import views
from synedrix.cli.options import AsJson, NewLabels, connect, read, read_input
from synedrix.cli.problems import about, reply_and_warn
from synedrix.cli.terminal import Status, as_page, command, count, fields, reply, safe, table
from synedrix.domain.errors import refused

if TYPE_CHECKING:
    from synedrix.domain.plans.schedules import Run, Schedule

_Id = Annotated[str, typer.Argument(metavar="ID", help="The schedule's id, from `synedrix schedules list`.")]


async def add(
    plan: Annotated[str, typer.Argument(metavar="PLAN", help="A file with a plan, or that names a recipe.")],
    cron: Annotated[str, typer.Option("--cron", metavar="LINE", help='Such as "0 9 * * MON-FRI", or "@every 10m".')],
    time_zone: Annotated[str, typer.Option(metavar="NAME", help="Such as Europe/Berlin.")] = "UTC",
    input: Annotated[str | None, typer.Option("--input", metavar="JSON|@FILE", help="Replaces the plan's.")] = None,
    overlap: Annotated[
        Literal["allow", "skip", "queue", "cancel_previous"] | None,
        typer.Option(
            metavar="WORD", help="While the last goal is open: allow (default), skip, queue, cancel_previous."
        ),
    ] = None,
    catch_up_ms: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="How late a time may still be run. By default, 10 minutes.")
    ] = None,
    label: NewLabels = None,
    as_json: AsJson = False,
) -> None:
    """Submit a new goal at set times."""
    document, values = read(plan, label), read_input(input)
    async with connect() as client:
        with about(plan):
            made = await client.add_schedule(
                document, cron=cron, time_zone=time_zone, input=values, overlap=overlap, catch_up_ms=catch_up_ms
            )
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
        when, last = safe(f"{s.cron} ({s.time_zone})"), safe(s.last_error or s.last_goal_id or "", 200)
        rows.append(
            (s.schedule_id, when, "paused" if s.paused else following, safe(s.submitter), f"{s.not_run_total:,}", last)
        )
    lines = table(rows, ("SCHEDULE", "WHEN", "NEXT", "AS", "NOT RUN", "LAST"), "There is no schedule.")
    reply_and_warn(as_json, as_page(found), warnings, "", *lines)


async def show_one(schedule_id: _Id, as_json: AsJson = False) -> None:
    """Show a schedule's next times, its latest goals, and the times that were skipped, missed or refused."""
    async with connect() as client:
        s = await client.schedule(schedule_id)
    earlier = s.not_run_total - len(s.not_run)
    details: dict[str, str | list[str]] = {
        "When": safe(f"{s.cron} ({s.time_zone})"),
        "As": safe(s.submitter),
        "Overlap": s.overlap,
        "Catch-up": f"{s.catch_up_ms:,} ms",
        "Next": "none while it is paused" if s.paused else [_on_the_clock(time, s.time_zone) for time in s.next_times],
        "Queued": count(s.queued, "run") if s.queued else "",
        "Latest goals": [_run_line(each, s) for each in s.latest_goals],
        "Not run": [*(_run_line(each, s) for each in s.not_run), *[f"and {earlier:,} earlier"] * bool(earlier)],
    }
    reply_and_warn(as_json, s, s.warnings, "", f"Schedule {s.schedule_id}", *fields(details))


def _run_line(run: "Run", schedule: "Schedule") -> str:
    span = " to ".join(_on_the_clock(time, schedule.time_zone) for time in (run.scheduled_for, run.until) if time)
    fate = f"{run.goal_id} {views.goal_status(run.status)}" if run.status else f"{run.state}: {safe(run.reason, 200)}"
    return f"{span}  {fate}"


async def pause(schedule_id: _Id, as_json: AsJson = False) -> None:
    """Skip a schedule's times until `schedules resume`. Its goals go on."""
    async with connect() as client:
        reply(as_json, await client.pause_schedule(schedule_id), "Paused.")


async def resume(schedule_id: _Id, as_json: AsJson = False) -> None:
    """Let a paused schedule go on from its next time."""
    async with connect() as client:
        reply(as_json, await client.resume_schedule(schedule_id), "Resumed.")


async def run(schedule_id: _Id, as_json: AsJson = False) -> None:
    """Run a schedule now, as far as its overlap rule allows."""
    async with connect() as client:
        made = await client.run_schedule(schedule_id)
    if made.goal_id:
        reply(as_json, made, f"Started the goal {made.goal_id}.", f"To follow it: {views.follow(made.goal_id)}")
    elif made.state in ("queued", "starting"):
        reply(as_json, made, f"The run is queued. To see it: {command('schedules', 'show', schedule_id)}")
    else:
        reply(as_json, made, f"The run was {made.state}" + (f": {safe(made.reason)}" if made.reason else "."))
        raise typer.Exit(Status.NOT_COMPLETED)


async def backfill(
    schedule_id: _Id,
    start: Annotated[str, typer.Option(metavar="TIME", help="Such as 2026-01-31T09:00. With no offset, in its zone.")],
    end: Annotated[str | None, typer.Option(metavar="TIME", help="By default, now. Both ends count.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a schedule for its past times. One that has a goal already gets no second."""
    async with connect() as client:
        zone = (await client.schedule(schedule_id)).time_zone
        last = None if end is None else _read_time("--end", end, zone)
        done = await client.backfill_schedule(schedule_id, _read_time("--start", start, zone), last)
    reply(
        as_json,
        done,
        f"Queued {count(len(done.queued), 'run')}. {len(done.existing):,} had a goal or a place in the queue already.",
    )


def _read_time(option: str, text: str, time_zone: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(time_zone))
    except (ValueError, KeyError):
        raise refused("invalid_request", "must be a time such as 2026-01-31T09:00:00Z", option) from None


async def remove(schedule_id: _Id, as_json: AsJson = False) -> None:
    """End a schedule. Its goals go on, and its queued runs are dropped."""
    async with connect() as client:
        await client.remove_schedule(schedule_id)
    reply(as_json, {"removed": schedule_id}, "Removed.")
