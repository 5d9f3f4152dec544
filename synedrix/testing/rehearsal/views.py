"""A goal in memory, as the API would show it, with what else a test may want to see."""

from msgspec import structs

from synedrix.domain.messages import Why
from synedrix.domain.plans.structure import Instance, instances_of
from synedrix.domain.records import Event, GoalView
from synedrix.domain.scheduling.state import GoalState
from synedrix.domain.scheduling.step import Row
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.scheduling.why import explain
from synedrix.domain.statuses import TASK_ENDINGS
from synedrix.domain.values import decode, encode
from synedrix.testing.rehearsal.goals import Goals, Kept


class Rehearsed(GoalView):
    events: list[Event]
    # For each task, item and round that has not ended.
    why: dict[str, Why]
    # By the task, item or round that each ran for.
    sub_goals: dict[str, "Rehearsed"] = {}
    undoing: "Rehearsed | None" = None
    # The steps of `then` that had no effect.
    unused: list[object] = []


def view(goals: Goals, kept: Kept) -> Rehearsed:
    state, goal, head = kept.state, kept.state.goal, kept.state.head
    place = {name: kept.graph[name] for name in ("tenant_id", "business_instance_id", "task_graph_id", "graph_version")}
    nodes = state.structure.nodes
    names = sorted(
        (name for name in state.tasks if Instance.of(name).item is None), key=lambda name: nodes[name].position
    )
    unended = [task for task in state.tasks.values() if task.status not in TASK_ENDINGS]
    whole = {
        **dict(goal),
        "output": head.output,
        "paused": head.paused,
        "compensation_goal_id": head.compensation_goal_id,
        "event_count": head.event_count,
        "graph": kept.graph,
        "tasks": [place | _task(state, state.tasks[name]) | {"created_at": kept.graph["created_at"]} for name in names],
        "edges": [place | dict(link) | {"edge_id": f"edge-{n}"} for n, link in enumerate(state.structure.links, 1)],
        "executions": [
            place | structs.asdict(kept.executions[name]) | {"correlation_id": goal.correlation_id}
            for name in sorted(kept.executions, key=lambda name: (len(name), name))
        ],
        "approvals": list(kept.approvals.values()),
        "warnings": kept.warnings,
        "events": kept.events,
        "why": {task.task_id: explain(state, goals.rules, task) for task in unended},
    }
    # By way of JSON, so that values are of the types that a client gets.
    shown = Rehearsed.model_validate(decode(encode(whole)))
    below = {name: task.sub_goal_id for name, task in state.tasks.items() if task.sub_goal_id}
    shown.sub_goals = {name: view(goals, goals.by_id[goal_id]) for name, goal_id in below.items()}
    shown.undoing = view(goals, goals.by_id[head.compensation_goal_id]) if head.compensation_goal_id else None
    return shown


def _task(state: GoalState, task: TaskState) -> Row:
    definition, instances = state.definition(task), instances_of(task.task_id, state.tasks)
    listed = task.input["items"] if definition.for_each and task.input else range(len(instances))
    items = [
        {"item": item, **_standing(each), "result": each.result if each.status == "succeeded" else None}
        for item, each in zip(listed, instances, strict=False)
    ]
    fields = ("started_at", "completed_at", "input", "outcome_id", "result", "sub_goal_id")
    known = {name: getattr(task, name) for name in fields} | _standing(task)
    return dict(definition) | known | {"items": items if definition.has_instances else None}


def _standing(task: TaskState) -> Row:
    reason = {"code": task.reason_code, "message": task.reason_message} if task.reason_code else None
    return {"status": task.status, "reason": reason}
