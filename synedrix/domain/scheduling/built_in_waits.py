"""The built-ins that only wait. The scheduler runs them itself, so they need no worker and no activity."""

from collections.abc import Callable

from synedrix.domain.governance.clearance import ANY_APPROVER
from synedrix.domain.plans.compiler.waits import TIME_NEEDED, time_of
from synedrix.domain.records import ASK, RECEIVE, SETTLE, TIMER
from synedrix.domain.scheduling import attempts, waiting
from synedrix.domain.scheduling.step import ORCHESTRATOR, Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.scheduling.waits import Wait
from synedrix.domain.scheduling.work import Report, error
from synedrix.domain.sent_messages import address_of
from synedrix.domain.values import Json
from synedrix.domain.values.contracts import schema_fault

Input = dict[str, Json]


def run(step: Step, task: TaskState) -> None:
    """The task has been admitted, for the first time or after a wait."""
    assert task.input is not None
    attempts.begin(step, task, ORCHESTRATOR[1])
    fault = schema_fault(task.input.get("schema"))
    work = _WORK[step.state.definition(task).required_capability]
    if report := _invalid(f"input.schema: {fault}") if fault else work(step, task, task.input):
        attempts.conclude(step, task, report)


def _invalid(message: str) -> Report:
    return Report(status="failure", reason="input_invalid", errors=[error("input_invalid", message)], no_effect=True)


def _timer(step: Step, task: TaskState, input: Input) -> Report:
    seconds, until = input.get("seconds"), input.get("until")
    if task.call.token is not None:
        return Report(status="success", result={})
    if (seconds is None) == (until is None):
        return _invalid("give either seconds or until")
    if until is not None and not (until := time_of(until)):
        return _invalid(TIME_NEEDED)
    return Report(status="waiting", wait_seconds=float(seconds or 0), wait_until=until, wait_token="")


def _receive(step: Step, task: TaskState, input: Input) -> None:
    address = address_of(input["name"], input.get("key"))
    waiting.begin(
        step, task, task.call, waiting.bounded(Wait("message", address), waiting.timeout_at(step.state, task))
    )
    # The message may have come already.
    step.chores.add(("match_messages", address))


def _ask(step: Step, task: TaskState, input: Input) -> None:
    rule = step.state.definition(task).approval_rule or ANY_APPROVER
    waiting.ask(step, task, task.call, "form", [rule], [input["question"]])


def _settle(step: Step, task: TaskState, input: Input) -> None:
    waiting.begin(step, task, task.call, Wait("effect"))
    step.chores.add(("settle_effects", step.state.goal.goal_id))


_WORK: dict[str, Callable[[Step, TaskState, Input], Report | None]] = {
    TIMER: _timer,
    RECEIVE: _receive,
    ASK: _ask,
    SETTLE: _settle,
}
