"""Replans that Synedrix makes itself, each from something that the plan or a policy declared."""

from collections.abc import Callable

from synedrix.domain.amendments import Written, add_edge, add_task, task_in, use_fallback
from synedrix.domain.errors import Refused
from synedrix.domain.policy import Match
from synedrix.domain.scheduling.endings import (
    end_task,
)
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.scheduling.versions import Revision, apply_revision, revise
from synedrix.domain.statuses import Trigger

Change = Callable[[Written, Written], None]


def revise_task(step: Step, task: TaskState, change: Change) -> Revision:
    """Change one task in the goal's plan, and compile that like any other replan."""
    plan = step.state.structure.plan()
    change(plan, task_in(plan, task.task_id))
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
        use_fallback(written, step.state.structure.nodes[task.task_id].links)

    reason = f'"{task.task_id}" falls back to {fallback.required_capability}: {why}'
    return _repair(step, task, change, trigger, reason, ending)


def remediate(step: Step, task: TaskState, code: str, ending: Ending) -> bool:
    remediation = step.state.definition(task).remediation
    if not remediation or code not in remediation.on or task.acted:
        return False

    def change(plan: Written, written: Written) -> None:
        del written["remediation"]
        name = add_task(plan, f"{task.task_id}-remediation", remediation.required_capability, remediation.input_payload)
        written["requires"] = [*written.get("requires", ()), name]

    reason = f'"{task.task_id}" asked for {remediation.required_capability} with {code}'
    return _repair(step, task, change, "outcome_escalation", reason, ending)


def add_demanded_step(step: Step, task: TaskState, match: Match) -> bool:
    demanded = match.step
    assert demanded
    if step.state.definition(task).item_index is not None:
        return False

    def change(plan: Written, written: Written) -> None:
        input = {"$literal": demanded.input_payload}
        name = add_task(plan, f"{task.task_id}-{match.rule_id}", demanded.required_capability, input)
        add_edge(plan, name, task.task_id, demanded.edge_type)

    reason = f'{demanded.required_capability} must come before "{task.task_id}": {match.explanation}'
    return _repair(step, task, change, "policy_step", reason, None)
