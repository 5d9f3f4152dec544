"""Moving what is left of a goal to other versions of its executors, with nothing done twice."""

from collections.abc import Collection, Mapping

from synedrix.domain.errors import Conflict
from synedrix.domain.plans.structure import Structure, task_of_item
from synedrix.domain.records import TaskDefinition
from synedrix.domain.registry.catalog import Catalog, Executor, bound_key
from synedrix.domain.scheduling import waiting
from synedrix.domain.scheduling.endings import abandon_execution
from synedrix.domain.scheduling.moves import move_execution, move_task
from synedrix.domain.scheduling.state import GoalState
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.statuses import TASK_ENDINGS
from synedrix.domain.values import Json, fingerprint


def successor_of(task: TaskDefinition, catalog: Catalog) -> Executor | None:
    """The version of its executor that a new task would get, if that is another one."""
    offers = catalog.by_capability.get(task.required_capability, ())
    best = next((e for e in offers if e.available and (e.app, e.id) == bound_key(task)[:2]), None)
    return best if best and best.version != task.executor.version else None


def _running(state: GoalState) -> set[str]:
    return {task_of_item(task.task_id) for task in state.on("leased")}


def stranded(state: GoalState, catalog: Catalog) -> dict[str, Executor]:
    """The tasks with work left whose version no worker offers any more. Any replan moves these."""
    running = _running(state)
    return {
        name: newer
        for name, node in state.structure.nodes.items()
        if state.tasks[name].status != "succeeded" and name not in running and not catalog.available(node.task)
        if (newer := successor_of(node.task, catalog))
    }


def plan_upgrade(state: GoalState, catalog: Catalog) -> tuple[Json, dict[str, Executor]]:
    """The goal's plan with its pinned versions moved on, and the executor that each unended task is to have."""
    catalog, plan = catalog.pinned(state.releases), state.structure.plan()
    upgrades = {
        name: newer
        for name, node in state.structure.nodes.items()
        if state.tasks[name].status not in TASK_ENDINGS and (newer := successor_of(node.task, catalog))
    }
    if running := sorted(_running(state) & upgrades.keys()):
        raise Conflict(f'"{running[0]}" is running on its old version. Pause the goal, and upgrade it once that stops')
    for task in plan["tasks"]:
        if task["task_id"] in upgrades and (task.get("executor") or {}).get("version") is not None:
            task["executor"]["version"] = upgrades[task["task_id"]].version
    return plan, upgrades


def moved_tasks(before: Structure, after: Structure, newer: Mapping[str, Executor]) -> Collection[str]:
    """Those that got their newer executor, and differ in nothing else that the plan says."""

    def as_written(structure: Structure, name: str) -> str:
        links = sorted(map(fingerprint, structure.nodes[name].links))
        return fingerprint([structure.written[name] | {"executor": None, "purpose": None}, links])

    return {
        name
        for name, executor in newer.items()
        if name in after.nodes and bound_key(after.nodes[name].task) == executor.key
        if as_written(before, name) == as_written(after, name)
    }


def leave_old_version(step: Step, task: TaskState, cause: str) -> None:
    """An approval is for one version's code, so it is asked for again. A call that has begun and waits goes on."""
    if task.status in TASK_ENDINGS:
        return
    task.cause, task.call.granted = cause, None
    for call in task.waiting_calls:
        if call.request and call.status != "doubted":
            waiting.close(step, task, call, "withdrawn")
    if task.execution and (task.conversation or task.execution.worker_id is None):
        abandon_execution(step, task, "skipped", "superseded", "the task has moved to another version of its executor")
    if task.status in ("pending", "runnable", "waiting_approval") and not task.waiting_calls:
        if task.execution and task.execution.status == "waiting":
            move_execution(task, "started")
        move_task(task, "pending")
