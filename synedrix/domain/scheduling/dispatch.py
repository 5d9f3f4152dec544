"""What the goal's workflow is to do after a step."""

from collections.abc import Collection, Iterable
from itertools import islice

from synedrix.domain.registry.catalog import CORE_APP
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.scheduling.transport import MOST_OUTSTANDING, Dispatch, Next, queue_of


def after(step: Step, made: Iterable[str], known: Collection[str] | None = None) -> Next:
    """The executions that one operation made, or, given those that the workflow knows, all the others."""
    state, home = step.state, step.state.home(step.rules.catalog)

    def served_by(app: str) -> str:
        return home if app == CORE_APP else app

    tasks: Iterable[TaskState | None] = map(state.executing, made) if known is None else state.on("untaken")
    untaken = (
        Dispatch(task.execution.execution_id, task.task_id, queue_of(served_by(state.definition(task).app)))
        for task in tasks
        if task and task.status == "runnable" and task.execution and task.execution.execution_id not in (known or ())
    )
    room = max(0, MOST_OUTSTANDING - len(known or ()))
    executions = list(islice(untaken, room + 1))
    due_at = min(filter(None, (state.next_deadline(step.now), step.quotas.opens_at(step.now))), default=None)
    return Next(
        revision=state.head.revision,
        status=state.head.status,
        queue=queue_of(home),
        executions=executions[:room],
        more=len(executions) > room,
        slices=sorted({served_by(s.removeprefix("inline:")) for s in state.stages() if s.startswith("inline:")}),
        delay=max(0.0, (due_at - step.now).total_seconds()) if due_at else None,
        priority=state.goal.priority,
    )
