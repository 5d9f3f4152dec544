"""Replans that Synedrix makes itself, each from something that the plan or a policy declared."""

from collections.abc import Callable

from synedrix.domain.errors import Refused
from synedrix.domain.policy import Match
from synedrix.domain.scheduling.moves import end_task
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.state import GoalState, TaskState
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.versions import Revision, apply_revision, revise
from synedrix.domain.statuses import Trigger
from synedrix.domain.values import Json

Written = dict[str, Json]
Change = Callable[[Written, Written], None]
# These were chosen with the first executor in mind.
_OF_THE_EXECUTOR = (
    "executor",
    "task_type",
    "timeout_ms",
    "retry",
    "side_effect_class",
    "idempotency_required",
    "active_tool_set",
)


def revise_task(step: Step, task: TaskState, change: Change) -> Revision:
    """Change one task in the goal's plan, and compile that like any other replan."""
    plan = step.state.structure.plan()
    change(plan, next(written for written in plan["tasks"] if written["task_id"] == task.task_id))
    return revise(step.state, step.rules, plan, None)


def _repair(step: Step, task: TaskState, change: Change, trigger: Trigger, reason: str, ending: Ending | None) -> bool:
    try:
        revision = revise_task(step, task, change)
    except Refused as refusal:
        step.emit_for_task(task, "task.repair_refused", "warning", trigger=trigger, message=str(refusal)[:2000])
        return False
    if ending:
        # The old version records the failure. Nothing is decided from it, as the new version replaces it at once.
        end_task(step, task, ending)
    apply_revision(step, revision, trigger, reason, cause=task.cause)
    return True


def fall_back(step: Step, task: TaskState, trigger: Trigger, why: str | None, ending: Ending | None = None) -> bool:
    fallback = step.state.definition(task).fallback
    if not fallback or task.acted:
        return False

    def change(plan: Written, written: Written) -> None:
        for name in (*_OF_THE_EXECUTOR, "fallback", "remediation"):
            written.pop(name, None)
        if written.get("approval_mode") == "none":
            del written["approval_mode"]
        written["required_capability"] = fallback.required_capability
        if fallback.input_payload is not None:
            replace_input(step.state, written, fallback.input_payload)

    reason = f'"{task.task_id}" falls back to {fallback.required_capability}: {why}'
    return _repair(step, task, change, trigger, reason, ending)


def remediate(step: Step, task: TaskState, code: str, ending: Ending) -> bool:
    remediation = step.state.definition(task).remediation
    if not remediation or code not in remediation.on or task.acted:
        return False

    def change(plan: Written, written: Written) -> None:
        del written["remediation"]
        name = _add_task(
            plan, f"{task.task_id}-remediation", remediation.required_capability, remediation.input_payload
        )
        written["requires"] = [*written.get("requires", ()), name]

    reason = f'"{task.task_id}" asked for {remediation.required_capability} with {code}'
    return _repair(step, task, change, "outcome_escalation", reason, ending)


def add_demanded_step(step: Step, task: TaskState, match: Match) -> bool:
    demanded = match.step
    assert demanded

    def change(plan: Written, written: Written) -> None:
        input = {"$literal": demanded.input_payload}
        name = _add_task(plan, f"{task.task_id}-{match.rule_id}", demanded.required_capability, input)
        edge = {"source_task_id": name, "target_task_id": task.task_id, "edge_type": demanded.edge_type}
        plan["edges"] = [*plan.get("edges", ()), edge]

    reason = f'{demanded.required_capability} must come before "{task.task_id}": {match.explanation}'
    return _repair(step, task, change, "policy_step", reason, None)


def replace_input(state: GoalState, written: Written, input_payload: Written) -> None:
    """The tasks that the old input read still come first."""
    written["input_payload"] = input_payload
    for link in state.structure.nodes[written["task_id"]].links:
        if link.edge_type == "data":
            shorthand = "requires" if link.accepts == "success" else "after"
            written[shorthand] = list(dict.fromkeys([*written.get(shorthand, ()), link.source_task_id]))


def _add_task(plan: Written, name: str, capability: str, input_payload: Written) -> str:
    taken = {written["task_id"] for written in plan["tasks"]}
    name = name[-190:]
    free = next(n for n in (name, *(f"{name}-{number}" for number in range(2, len(taken) + 3))) if n not in taken)
    plan["tasks"].append({"task_id": free, "required_capability": capability, "input_payload": input_payload})
    return free
