"""Starting, pausing, resuming and cancelling a goal."""

from datetime import datetime

from synedrix.domain.errors import Conflict
from synedrix.domain.governance import proposals
from synedrix.domain.governance.clearance import idempotency_key
from synedrix.domain.scheduling.admission import hold_back
from synedrix.domain.scheduling.endings import drop_checkpoints, end_task
from synedrix.domain.scheduling.moves import move_execution, move_graph
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.scheduler import reconsider_holds, settle
from synedrix.domain.scheduling.state import GoalState
from synedrix.domain.scheduling.step import Step, person
from synedrix.domain.scheduling.versions import add_version, set_going
from synedrix.domain.statuses import GRAPH_ENDINGS, TASK_ENDINGS
from synedrix.domain.values import digest
from synedrix.domain.values.payloads import GOAL


def start(step: Step, proposed: bool = False) -> None:
    goal = step.state.goal
    step.state.head.authors = step.state.head.authors or [goal.submitter]
    about = add_version(step, goal.submitter, "proposed" if proposed else "validated")
    payload = about | {"goal_digest": digest(step.payloads.seal(goal, GOAL))}
    cause = step.emit_for_goal(
        "goal.submitted", payload, person(goal.submitter), goal.parent.execution_id if goal.parent else None
    )
    if proposed:
        proposals.propose(step)
    else:
        set_going(step, cause)


def set_clock(step: Step, time: datetime) -> None:
    """For `run_plan` alone. The clock then stands still until the real time has caught up."""
    if step.state.head.status not in GRAPH_ENDINGS and time > step.now:
        step.now = step.state.head.clock = time
        step.due_changed = True


def start_undoing(step: Step) -> Step | None:
    """The first step of the goal that this step has made. It holds none of that goal's limits, so it starts no task."""
    if not step.undoing:
        return None
    first = Step(step.undoing, step.rules, step.now)
    first.effort.use_up()
    start(first)
    settle(first)
    return first


def set_paused(step: Step, paused: bool, by: str, reason: str, parent_goal_id: str | None = None) -> None:
    """Tasks that are running go on to their end, but none starts and none passes the gate."""
    head = step.state.head
    _refuse_if_ended(step)
    if head.proposal:
        raise Conflict("this goal has not begun: its plan waits to be accepted")
    if head.paused != paused:
        head.paused = paused
        payload = {"reason": reason} | ({"parent_goal_id": parent_goal_id} if parent_goal_id else {})
        step.emit_for_goal("goal.paused" if paused else "goal.resumed", payload, person(by))
        reconsider_holds(step)


def hold_sub_goals(step: Step) -> None:
    """Of a paused goal. A sub-goal is stored only under its task's lease, so after this none can begin unseen."""
    state = step.state
    for task in list(state.on("leased")):
        if task.execution and step.rules.catalog.runs_a_sub_goal(state.definition(task)):
            move_execution(task, "started")
            task.execution.lease_id = None
            hold_back(step, task, "paused", "the goal is paused")


def sub_goal_calls(state: GoalState) -> list[str]:
    """The keys of the open calls that may have a sub-goal. Its id is known only once a worker reports it."""
    return [
        idempotency_key(state, definition, task.input)
        for task in state.tasks.values()
        if task.attempts and task.status not in TASK_ENDINGS
        if (definition := state.definition(task)).executor.type == "workflow"
    ]


def cancel(step: Step, by: str, reason: str) -> None:
    state = step.state
    if state.head.status == "cancelled":
        return
    _refuse_if_ended(step)
    cause = step.emit_for_goal("goal.cancellation_requested", {"reason": reason}, person(by))
    if state.head.proposal:
        proposals.close(step, "withdrawn")
    for task in state.tasks.values():
        if task.status not in TASK_ENDINGS:
            task.cause = cause
            end_task(step, task, Ending("cancelled", "cancelled", reason or f"cancelled by {by}"))
        drop_checkpoints(step, task)
    state.head.paused = False
    move_graph(step, "cancelled")


def _refuse_if_ended(step: Step) -> None:
    if (status := step.state.head.status) in GRAPH_ENDINGS:
        raise Conflict(f"the goal has already ended as {status}")
