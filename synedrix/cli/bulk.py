"""Doing one thing to every goal that matches some filters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from synedrix.cli.options import read_labels
from synedrix.cli.problems import warn
from synedrix.cli.terminal import Status, count, indent, paint, reply, safe, say
from synedrix.domain.errors import Conflict, Refused, SynedrixError, Unreachable
from synedrix.domain.statuses import GraphStatus

if TYPE_CHECKING:
    from synedrix.client import Client
    from synedrix.domain.records import GoalSummary, GoalView

PAGE = 1000
# After so many in a row it is the server that has failed, and not a goal.
_MOST_OUTAGES = 5


class Filters(NamedTuple):
    status: GraphStatus | None
    labels: dict[str, str]
    search: str

    @classmethod
    def unless(
        cls, goal_id: str | None, status: GraphStatus | None, labels: list[str] | None, search: str
    ) -> Filters | None:
        """`None` where one goal is named."""
        filters = cls(status, read_labels(labels), search.strip())
        if any(filters) == (goal_id is not None):
            raise Refused("Give either a goal's id, or at least one of --status, --label and --search.")
        return filters if goal_id is None else None


class Action(NamedTuple):
    done: str
    statuses: Sequence[str]
    # Why a goal that matches is left alone, if it is.
    leaves: Callable[[GoalSummary], str | None]
    # `None` in a dry run that has nothing to ask of the server.
    do: Callable[[str], Awaitable[GoalView]] | None

    def require(self, status: str) -> None:
        if status not in self.statuses:
            raise Conflict(f"a goal that is {status} cannot be {self.done}")


async def _matching(client: Client, filters: Filters) -> list[GoalSummary]:
    """Oldest first. All are listed before any is touched, so that goals which the command itself begins stay out."""
    found: list[GoalSummary] = []
    cursor = None
    while True:
        page = await client.goals(**filters._asdict(), cursor=cursor, limit=PAGE)
        found += page.items
        if (cursor := page.next_cursor) is None:
            return found[::-1]
        say(f"Found {count(len(found), 'goal')} so far.", err=True)


async def run(client: Client, filters: Filters, action: Action, dry_run: bool, as_json: bool) -> None:
    if filters.status:
        action.require(filters.status)

    def why_left(goal: GoalSummary) -> str | None:
        if not filters.labels.items() <= goal.labels.items():
            # 0.1.0 ignores the filter, and lists every goal.
            return "it lacks the label, so the server must be too old to filter by one"
        return action.leaves(goal) if goal.status in action.statuses else f"it is {goal.status}"

    goals = await _matching(client, filters)
    done = f"would be {action.done}" if dry_run else action.done
    items: list[dict[str, Any]] = []
    total, number, outages = sum(not why_left(goal) for goal in goals), 0, 0
    for goal in goals:
        items.append(item := {"goal_id": goal.goal_id, "result": "left", "reason": why_left(goal)})
        if item["reason"]:
            continue
        number += 1
        try:
            if outages >= _MOST_OUTAGES:
                raise Unreachable("not tried, as the server does not answer")
            warn((await action.do(goal.goal_id)).warnings if action.do else (), "")
        except SynedrixError as error:
            outages = outages + 1 if isinstance(error, Unreachable) else 0
            item |= {"result": "failed", "reason": str(error)}
            outcome = f"{paint('failed', 'red')}: {safe(error, 500)}"
        else:
            item["result"], outages, outcome = "done", 0, f"{done}  {safe(goal.purpose, 60)}".rstrip()
        say(f"[{number:,}/{total:,}] {safe(goal.goal_id)} {outcome}", err=as_json)

    tally = Counter(item["result"] for item in items)
    left = Counter(item["reason"] for item in items if item["result"] == "left")
    lines = [
        f"{count(len(goals), 'goal')} matched: {tally['done']:,} {done}, {tally['failed']:,} failed, "
        f"{tally['left']:,} left alone.",
        *indent(f"{many:,} left alone: {reason}" for reason, many in left.items()),
    ]
    reply(as_json, {"dry_run": dry_run, "items": items}, *lines, *["Nothing was changed."] * dry_run)
    if tally["failed"]:
        raise typer.Exit(Status.UNREACHABLE if outages >= _MOST_OUTAGES else Status.NOT_COMPLETED)
