"""`for_each`. Each item has a task's state of its own, so it is retried, gated and approved like any task."""

from synedrix.domain.plans.structure import item_id
from synedrix.domain.scheduling.endings import end_task, record_outcome
from synedrix.domain.scheduling.moves import move_task
from synedrix.domain.scheduling.runnability import Ending, items_of
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.values import flaws


def expand(step: Step, task: TaskState) -> None:
    """The task's input is its list. It runs for as long as any item has not ended, with no execution of its own."""
    assert task.input is not None
    move_task(task, "runnable")
    move_task(task, "running")
    task.started_at = step.now
    step.emit_for_task(task, "task.expanded", items=len(task.input["items"]))
    step.touch(task)
    for index in range(len(task.input["items"])):
        item = TaskState(task_id=item_id(task.task_id, index), cause=task.cause)
        step.add_row(item)
        step.touch(item)
    step.undecided.append(task.task_id)


def gather(step: Step, task: TaskState) -> None:
    """Every item has ended."""
    items, limits = items_of(task, step.state.tasks), step.rules.limits
    if broken := [item for item in items if item.status in ("failed", "blocked")]:
        worst = min(broken, key=lambda item: item.status != "failed")
        # Not the item's own message, which may hold an executor's error text, and this goes into an event.
        message = f"{len(broken):,} of {len(items):,} items did not succeed, among them {worst.task_id}"
        end_task(step, task, Ending(worst.status, worst.reason_code, message, any(item.stopped for item in broken)))
        return
    results = [item.result if item.status == "succeeded" else None for item in items]
    for flaw in flaws(results, limits.max_value_bytes, limits.max_value_depth):
        end_task(step, task, Ending("failed", "output_invalid", f"the list of results: {flaw.message}"))
        return
    task.partial = any(item.partial for item in items)
    source = step.state.definition(task).executor.model_dump()
    record_outcome(step, task, "partial" if task.partial else "success", source, results, [], {"items": len(items)})
    end_task(step, task, Ending("succeeded"))
