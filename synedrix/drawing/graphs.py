"""The picture of a plan or of a goal, with the tasks of its groups."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import replace

from synedrix.domain.errors import Path
from synedrix.domain.limits import Limits
from synedrix.domain.plans.compiler.drafts import add_edge, draft_task
from synedrix.domain.plans.plan import Group, PlanEdge, PlanTask
from synedrix.domain.plans.structure import Structure
from synedrix.domain.records import GoalView, Task
from synedrix.domain.registry.catalog import Executor
from synedrix.domain.values.forms import Findings, read_form
from synedrix.drawing.notes import AnyTask, notes_on
from synedrix.drawing.picture import Box, Picture, arrows_between

# Each is read with a request of its own.
MOST_SUB_GOALS = 30
# A stored group has passed the limits of its day.
_NO_LIMITS = Limits().model_copy(update=dict.fromkeys(Limits.model_fields, sys.maxsize))


def _box(task: AnyTask, has_effect: bool, inner: Picture | None) -> Box:
    status, notes = task.status if isinstance(task, Task) else None, list(notes_on(task))
    return Box(task.task_id, task.required_capability, status, has_effect, notes, bool(task.repeat), task.race, inner)


def picture_of_plan(structure: Structure, groups: Mapping[Path, Structure], at: Path = ()) -> Picture:
    boxes = []
    for node in structure.nodes.values():
        here = (*at, "tasks", node.position)
        inner = picture_of_plan(groups[here], groups, here) if node.task.group else None
        boxes.append(_box(node.task, node.task.has_effect, inner))
    return Picture(boxes, arrows_between(boxes, structure.links))


async def picture_of_goal(
    goal: GoalView,
    read_goal: Callable[[str], Awaitable[GoalView]],
    read_executors: Callable[[], Awaitable[Iterable[Executor]]],
) -> Picture:
    """A group shows its sub-goal if it has exactly one, and otherwise its tasks as they are written."""
    views, sub_goals = [goal], dict[str, GoalView]()
    # An earlier version shows nothing that came after it.
    for view in () if goal.graph.superseded_at else views:
        for task in view.tasks:
            if task.group and task.sub_goal_id and task.input is not None and len(sub_goals) < MOST_SUB_GOALS:
                sub_goals[task.sub_goal_id] = await read_goal(task.sub_goal_id)
                views.append(sub_goals[task.sub_goal_id])
    executors = await read_executors() if any(task.group for task in goal.tasks) else ()
    effects = {executor.capability for executor in executors if executor.side_effect_class != "none"}
    return await asyncio.to_thread(_of_view, goal, sub_goals, effects)


def _of_view(goal: GoalView, sub_goals: Mapping[str, GoalView], effects: Collection[str]) -> Picture:
    boxes = []
    for task in goal.tasks:
        if below := sub_goals.get(task.sub_goal_id or ""):
            box = _box(task, task.has_effect, _of_view(below, sub_goals, effects))
        else:
            box = _box(task, task.has_effect, _as_written(task.group, effects) if task.group else None)
            if task.group and task.sub_goal_id:
                box = replace(box, notes=[*box.notes, f"statuses are in {task.sub_goal_id}"])
        boxes.append(box)
    related = {"undoes": goal.compensates, "undone by": None if goal.graph.superseded_at else goal.compensation_goal_id}
    return Picture(boxes, arrows_between(boxes, goal.edges), goal.goal_id, {k: v for k, v in related.items() if v})


def _as_written(group: Group, effects: Collection[str]) -> Picture:
    """Linked but not bound, since the executors that it names may have gone."""
    findings, tasks, boxes = Findings(), [read_form(PlanTask, written) for written in group.tasks], []
    drafts = {task.task_id: draft_task(task, (), findings, _NO_LIMITS) for task in tasks}
    for edge in group.edges:
        add_edge(read_form(PlanEdge, edge), (), drafts, drafts, findings, _NO_LIMITS)
    for task in tasks:
        has_effect = task.required_capability in effects or task.side_effect_class not in (None, "none")
        inner = _as_written(Group(tasks=task.tasks, edges=task.edges or []), effects) if task.tasks else None
        boxes.append(_box(task, has_effect, inner))
    links = [link for draft in drafts.values() for link in draft.links(drafts, findings)]
    return Picture(boxes, arrows_between(boxes, links))
