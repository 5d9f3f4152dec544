"""When a goal should finish: its remaining graph is played through many times, with durations drawn from past runs."""

import math
import random
from datetime import datetime, timedelta
from graphlib import TopologicalSorter

from pydantic import BaseModel

from synedrix.domain.history import FEWEST, History, quantile
from synedrix.domain.scheduling.state import GoalState, TaskState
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


# What may be drawn for each stretch of a task, and how many times that stretch comes.
_Stretches = list[tuple[list[float], int]]


def forecast(state: GoalState, history: History, now: datetime) -> Forecast:
    goal_id, nodes = state.goal.goal_id, state.structure.nodes
    if state.head.status in GRAPH_ENDINGS or state.head.paused or state.head.proposal:
        return Forecast(goal_id=goal_id, note="it is paused" if state.head.paused else f"it is {state.head.status}")
    left = {name: node.sources for name, node in nodes.items() if state.tasks[name].status not in TASK_ENDINGS}
    order = [name for name in TopologicalSorter(left).static_order() if name in left]
    known: dict[str, list[float]] = {}
    try:
        ahead = {name: _stretches(state, state.tasks[name], history, known, now) for name in order}
    except _Unforeseeable as why:
        return Forecast(goal_id=goal_id, note=str(why))
    # Seeded, so that asking twice gives one answer.
    chance, totals = random.Random(0), []
    work = sum(times for stretches in ahead.values() for _, times in stretches) + len(state.structure.links)
    for _ in range(min(1000, max(20, 400_000 // (work + 1)))):
        ends: dict[str, float] = {}
        for name in order:
            took = sum(sum(chance.choices(values, k=times)) for values, times in ahead[name])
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


def _stretches(
    state: GoalState, task: TaskState, history: History, known: dict[str, list[float]], now: datetime
) -> _Stretches:
    definition, execution, times = state.definition(task), task.execution, 1
    capability = definition.required_capability
    if task.reason_code == "executor_unavailable":
        raise _Unforeseeable(f"no worker offers {capability}")
    if each := definition.for_each:
        if task.input is None:
            raise _Unforeseeable(f'the list of "{task.task_id}" is not known yet')
        brood = state.broods[task.task_id]
        times = math.ceil((len(brood.begun) + len(brood.queued)) / (each.concurrency or each.max_items))
    if capability not in known:
        known[capability] = history.durations(capability)
    stretches: _Stretches = []
    took, waits, asking = known[capability], history.waits.get(capability, []), f"the approval of {capability}"
    if task.due_at and not task.requests():
        stretches.append(([max((task.due_at - now).total_seconds(), 0)], 1))
        if capability == "core.wait":
            return stretches
    if task.approval:
        stretches.append((_rest(waits, task.approval.created_at, now, asking), 1))
    elif task.input is None or each:
        if definition.approval_mode == "hitl":
            stretches.append((_rest(waits, None, now, asking), times))
        elif waits and definition.policy_required:
            # As often as policy has asked for a person before.
            stretches.append((waits + [0] * max(len(took) - len(waits), 0), times))
    began = execution.started_at if execution and execution.worker_id else None
    return [*stretches, (_rest(took, began, now, capability), times)]
