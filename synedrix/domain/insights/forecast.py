"""When a goal should finish: its remaining graph is played through many times, with durations drawn from past runs."""

import heapq
import random
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from graphlib import TopologicalSorter

from pydantic import BaseModel

from synedrix.domain.insights.history import FEWEST, History, quantile
from synedrix.domain.records import RECEIVE
from synedrix.domain.scheduling.state import GoalState
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.statuses import GRAPH_ENDINGS, TASK_ENDINGS


class Forecast(BaseModel):
    """Eight times in ten it ends between `earliest` and `latest`. Where no range can be given, `note` says why."""

    goal_id: str
    earliest: datetime | None = None
    likely: datetime | None = None
    latest: datetime | None = None
    note: str = ""


class _Unforeseeable(Exception):
    pass


# What may be drawn for each stretch of one call, such as a wait for a person and then the run.
_Stretches = list[list[float]]
_TIMERS = ("core.sleep", "core.wait")


def forecast(state: GoalState, history: History, now: datetime) -> Forecast:
    goal_id, nodes = state.goal.goal_id, state.structure.nodes
    if state.head.status in GRAPH_ENDINGS or state.head.paused or state.head.proposal:
        return Forecast(goal_id=goal_id, note="it is paused" if state.head.paused else f"it is {state.head.status}")
    left = {name: node.sources for name, node in nodes.items() if state.tasks[name].status not in TASK_ENDINGS}
    order = [name for name in TopologicalSorter(left).static_order() if name in left]
    outlook = _Outlook(state, history, now)
    try:
        ahead = {name: outlook.calls(state.tasks[name]) for name in order}
    except _Unforeseeable as why:
        return Forecast(goal_id=goal_id, note=str(why))
    # Seeded, so that asking twice gives one answer.
    chance, totals = random.Random(0), []
    work = sum(len(calls) for calls, _ in ahead.values()) + len(state.structure.links)
    for _ in range(min(1000, max(20, 400_000 // (work + 1)))):
        ends: dict[str, float] = {}
        for name in order:
            took = _play(*ahead[name], chance)
            ends[name] = took + max((ends.get(source, 0) for source in left[name]), default=0)
        totals.append(max(ends.values(), default=0))
    earliest, likely, latest = (now + timedelta(seconds=quantile(totals, share) or 0) for share in (0.1, 0.5, 0.9))
    return Forecast(goal_id=goal_id, earliest=earliest, likely=likely, latest=latest)


def _rest(values: list[float], since: datetime | None, now: datetime, what: str) -> list[float]:
    """What remains of the past durations that were at least as long as this one has been."""
    if len(values) < FEWEST:
        raise _Unforeseeable(f"there is too little history of {what}")
    if not since:
        return values
    passed = (now - since).total_seconds()
    if not (rest := [value - passed for value in values if value >= passed]):
        raise _Unforeseeable(f"{what} is taking longer than it ever has")
    return rest


def _play(calls: list[_Stretches], at_once: int, chance: random.Random) -> float:
    free_at = [0.0] * min(at_once, len(calls))
    for stretches in calls:
        heapq.heapreplace(free_at, free_at[0] + sum(map(chance.choice, stretches)))
    return max(free_at, default=0)


class _Outlook:
    def __init__(self, state: GoalState, history: History, now: datetime) -> None:
        self._state, self._waits, self._durations, self._now = state, history.waits, cache(history.durations), now

    def calls(self, task: TaskState) -> tuple[list[_Stretches], int]:
        """The calls that a task has left, and how many of them run at once."""
        state = self._state
        if state.definition(task).repeat:
            raise _Unforeseeable(f'nobody knows how many rounds "{task.task_id}" will take')
        if not (each := state.definition(task).for_each):
            return [self._stretches(task)], 1
        if task.input is None:
            raise _Unforeseeable(f'the list of "{task.task_id}" is not known yet')
        progress = state.progress_of[task.task_id]
        items = (state.tasks[name] for name in (*sorted(progress.begun), *progress.queued))
        return [self._stretches(item) for item in items], each.concurrency or each.max_items

    def _stretches(self, task: TaskState) -> _Stretches:
        definition, execution, now = self._state.definition(task), task.execution, self._now
        capability, stretches = definition.required_capability, list[list[float]]()
        if task.reason_code == "executor_unavailable":
            raise _Unforeseeable(f"no worker offers {capability}")
        if capability == RECEIVE:
            raise _Unforeseeable(f'nobody knows when the message for "{task.task_id}" will come')
        took, waits = self._durations(capability), self._waits.get(capability, [])
        if task.due_at and not task.requests:
            stretches.append([max((task.due_at - now).total_seconds(), 0)])
            if capability == "core.wait":
                return stretches
        if (request := task.call.request) or (task.input is None and definition.approval_mode == "hitl"):
            asked_at = request.created_at if request else None
            stretches.append(_rest(waits, asked_at, now, f"the approval of {capability}"))
        elif task.input is None and waits and definition.policy_required:
            # As often as policy has asked for a person before.
            stretches.append(waits + [0] * max(len(took) - len(waits), 0))
        began = execution.started_at if execution and execution.worker_id else None
        seconds = (task.input or definition.input_payload).get("seconds") if capability in _TIMERS else None
        if isinstance(seconds, int | float | Decimal):
            return [*stretches, [max(float(seconds) - (now - (began or now)).total_seconds(), 0)]]
        return [*stretches, _rest(took, began, now, capability)]
