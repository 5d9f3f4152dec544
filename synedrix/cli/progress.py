"""Following a goal: a live board on a terminal, and a line for each change in a pipe."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager

from synedrix.cli import views
from synedrix.cli.open_requests import OpenRequests
from synedrix.cli.terminal import paint, safe, say, say_json
from synedrix.cli.views import TaskRow
from synedrix.client import Client
from synedrix.domain.records import Event, GoalView
from synedrix.domain.statuses import TASK_ENDINGS

_BAR = 30
_MOST_ROWS = 20

Watcher = Callable[[Event, GoalView], None]


async def follow(client: Client, goal: GoalView, *, after: int) -> GoalView:
    """Show what happens past event `after`, until the goal is no longer active, and then where it stands."""
    live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    requests = OpenRequests(client, goal)
    with _notes(goal) if live else _lines() as watcher:
        showing = asyncio.create_task(requests.show_forever())
        try:
            goal = await _watch(client, goal, after, watcher, requests)
        finally:
            showing.cancel()
    say(*views.tasks(goal), *views.standing(goal))
    return goal


async def await_and_show(client: Client, goal: GoalView, *, after: int, as_json: bool) -> GoalView:
    if as_json:
        if goal.status == "active":
            goal = (await client.wait(goal.goal_id)).model_copy(update={"warnings": goal.warnings})
        say_json(goal)
    else:
        say(views.heading(goal), *views.origins(goal))
        goal = await follow(client, goal, after=after)
        say(*views.next_steps(goal))
    return goal


async def _watch(client: Client, goal: GoalView, after: int, watcher: Watcher, requests: OpenRequests) -> GoalView:
    if goal.status != "active" and after >= goal.event_count:
        return goal
    async with aclosing(client.events(goal.goal_id, after=after, follow=True)) as events:
        async for event in events:
            # The view of a large goal is megabytes, so it is read again only when the goal itself has changed.
            if event.event_type.startswith("goal.") and event.sequence > goal.event_count:
                goal = await client.goal(goal.goal_id)
            watcher(event, goal)
            requests.see(event)
            if goal.status != "active" and event.sequence >= goal.event_count:
                break
    return goal


def _change(event: Event) -> tuple[str, str] | None:
    """The status that an event gives its task, and the reason."""
    status, reason = event.payload.get("status"), event.payload.get("reason")
    if not (event.event_type.startswith("task.") and isinstance(status, str)):
        return None
    return status, views.explain(reason.get("code"), reason.get("message")) if isinstance(reason, dict) else ""


@contextmanager
def _lines() -> Iterator[Watcher]:
    shown: dict[str, tuple[str, str]] = {}

    def see(event: Event, _: GoalView) -> None:
        clock = f"{event.timestamp.astimezone():%H:%M:%S}"
        if (change := _change(event)) and shown.get(event.entity_id) != change:
            shown[event.entity_id] = change
            say(f"{clock}  {safe(event.entity_id)} {safe(change[0])}  {change[1]}".rstrip())
        elif event.event_type in ("goal.replanned", "goal.paused", "goal.resumed"):
            say(f"{clock}  the goal was {event.event_type.removeprefix('goal.')}")

    yield see


class _Board:
    def __init__(self, goal: GoalView) -> None:
        self._started = time.monotonic()
        self._reset(goal)

    def _reset(self, goal: GoalView) -> None:
        self._goal = goal
        self._rows = {task.task_id: TaskRow.of(task) for task in goal.tasks}

    def see(self, event: Event, goal: GoalView) -> None:
        if goal is not self._goal:
            self._reset(goal)
        row, change = self._rows.get(event.entity_id), _change(event)
        if row and change and event.sequence > goal.event_count:
            self._rows[row.task_id] = row._replace(status=change[0], note=change[1])

    def draw(self) -> str:
        # Rich calls this from its own thread, hence the copy.
        rows = list(self._rows.values())
        ended = sum(row.status in TASK_ENDINGS for row in rows)
        filled = _BAR * ended // len(rows)
        bar = paint("━" * filled, "green") + paint("─" * (_BAR - filled), "dim")
        lines = [
            *views.task_lines(rows, max(2, min(_MOST_ROWS, shutil.get_terminal_size().lines - 4))),
            f"{bar} {ended:,}/{len(rows):,}  {time.monotonic() - self._started:.0f} s",
            paint(views.tally(row.status for row in rows), "dim"),
        ]
        return "\n".join(lines)


@contextmanager
def _notes(goal: GoalView) -> Iterator[Watcher]:
    from rich.live import Live
    from rich.text import Text

    board = _Board(goal)

    def draw() -> Text:
        return Text.from_ansi(board.draw(), no_wrap=True, overflow="ellipsis")

    with Live(get_renderable=draw, refresh_per_second=8, transient=True):
        yield board.see
