"""From a task with its input to an execution: policy, people, and what may hold it back."""

from collections.abc import Sequence
from datetime import timedelta

from synedrix.domain.catalog import bound_key, is_remote, offer_id
from synedrix.domain.plan import ApprovalRule
from synedrix.domain.policy import Match
from synedrix.domain.records import Approval, TaskDefinition
from synedrix.domain.scheduling import repairs
from synedrix.domain.scheduling.clearance import (
    ANY_APPROVER,
    Clearance,
    binding,
    call_digest,
    clear,
    idempotency_key,
    is_governed,
)
from synedrix.domain.scheduling.moves import abandon_execution, end_task, move_execution, move_task, note_approval
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.state import Attempt, GoalState, Rules, TaskState, ToolCall
from synedrix.domain.scheduling.step import HITL_GATEWAY, POLICY_GUARD, Step
from synedrix.domain.statuses import ApprovalKind
from synedrix.domain.values import Json, digest

_WAITS_FOR = {"task": "approval_required", "escalation": "escalated", "outcome_unknown": "outcome_unknown"}


def admit(step: Step, task: TaskState) -> None:
    state, definition = step.state, step.state.definition(task)
    if task.uncertain and not definition.idempotent:
        ask(step, task, "outcome_unknown", [ANY_APPROVER], [f"the effect may have happened: {task.reason_message}"])
        return
    hold = what_holds(state, step.rules, task)
    if not (hold or definition.inline) and (quota := step.quotas.blocker(bound_key(definition))):
        hold = "limit_reached", str(quota)
    if hold and hold[0] == task.reason_code:
        if hold[1] != task.reason_message:
            task.reason_message = hold[1]
            step.touch(task)
        return
    # A call that has begun is judged again by the gate, so twice would be for nothing.
    if not task.in_flight and is_governed(state, step.rules, definition) and not enforce(step, task, "admission"):
        return
    if hold:
        hold_back(step, task, *hold)
        return
    move_task(task, "runnable")
    if not task.execution:
        task.attempts += 1
        assert task.cause
        task.execution = Attempt(
            execution_id=step.new_id("x"),
            graph_version=state.head.graph_version,
            task_id=definition.task_id,
            item_index=definition.item_index,
            attempt=task.attempts,
            executor_type=definition.executor.type,
            executor_id=definition.executor.id,
            executor_version=definition.executor.version,
            causation_id=task.cause,
            started_at=step.now,
            inline=definition.inline and not definition.policy_required and not task.losses,
        )
    if is_remote(definition.app):
        task.execution.offer_id = offer_id(bound_key(definition))
    step.touch(task)
    for quota in () if definition.inline else step.quotas.over(bound_key(definition)):
        quota.took += 1
    if task.execution.offer_id:
        step.offered = True
    elif not task.execution.inline:
        step.dispatched.append(task.execution.execution_id)


def what_holds(state: GoalState, rules: Rules, task: TaskState) -> tuple[str, str] | None:
    definition = state.definition(task)
    if state.head.paused:
        return "paused", "the goal is paused"
    if not rules.catalog.available(definition):
        executor = definition.executor
        return (
            "executor_unavailable",
            f'no worker offers "{executor.id}" version {executor.version} of "{definition.app}"',
        )
    return None


def hold_back(step: Step, task: TaskState, code: str, message: str) -> None:
    """An execution that the task already has stays with it, and is dispatched again later."""
    move_task(task, "pending", code, message)
    step.emit_for_task(task, "task.held")
    step.touch(task)
    if code == "executor_unavailable":
        repairs.fall_back(step, task, "capability_unavailable", message)


def enforce(step: Step, task: TaskState, stage: str, hooks: Sequence[Match] = ()) -> bool:
    """Record a policy decision on the task's call and act on it. True if the call may be made."""
    clearance = clear(step.state, step.rules, step.state.structure.nodes[task.task_id], task, hooks)
    record_decision(step, task, stage, clearance)
    if clearance.cleared:
        return True
    if clearance.unmet:
        ask(step, task, "task", clearance.unmet, clearance.reasons)
    elif clearance.block:
        block(step, task, clearance.block)
    elif clearance.missing_step and not repairs.add_demanded_step(step, task, clearance.missing_step):
        message = f"{clearance.missing_step.explanation} (the demanded step could not be added)"
        stop(step, task, "governance_denied", message)
    return False


def block(step: Step, task: TaskState, message: str) -> None:
    remember_block(step, step.state.definition(task), task.input)
    stop(step, task, "policy_blocked", message)


def stop(step: Step, task: TaskState, code: str, message: str | None) -> None:
    """Policy or people forbid the call. What an earlier part of it may have done is put to a person first."""
    if task.conversation or not (task.uncertain or task.in_flight):
        end_task(step, task, Ending("blocked", code, message, stopped=True))
        return
    if task.status == "waiting_approval":
        move_task(task, "pending")
    why = f"the effect may have happened: the call had begun when it was stopped ({message or code})"
    ask(step, task, "outcome_unknown", [ANY_APPROVER], [why])


def remember_block(step: Step, called: TaskDefinition, input: Json) -> None:
    if (call := call_digest(called, input)) not in (blocked := step.state.head.blocked_calls):
        blocked.append(call)


def record_decision(
    step: Step, task: TaskState, stage: str, clearance: Clearance, call: ToolCall | None = None
) -> None:
    state, definition, asker = step.state, step.state.called(task, call), call or task
    payload = {
        "stage": stage,
        "decision": "block" if clearance.block else clearance.ruling.decision,
        "cleared": clearance.cleared,
        "capability": definition.required_capability,
        "binding": binding(state.goal, definition, asker.input),
        "approval_ids": list(asker.granted.approval_ids) if asker.granted else [],
    }
    matches = [
        {
            name: getattr(match, name)
            for name in ("scope", "policy_id", "policy_version", "rule_id", "decision", "reason")
        }
        for match in clearance.ruling.matches
    ]
    task.cause = step.emit(
        "policy.decided", ("task", task.task_id), payload, task.cause, POLICY_GUARD, policy_context={"rules": matches}
    )


def ask(step: Step, task: TaskState, kind: ApprovalKind, rules: list[ApprovalRule], reasons: list[str]) -> None:
    message = "; ".join(reasons)
    if task.execution and kind == "task" and task.in_flight:
        # It goes on where it was, once it is approved.
        move_execution(task, "waiting")
        task.execution.lease_id = None
    elif task.execution:
        abandon_execution(step, task, "escalated", "approval_required", message)
    move_task(task, "waiting_approval", _WAITS_FOR[kind], message)
    request = open_request(step, task, kind, rules, reasons)
    task.due_at = request.expires_at
    step.emit_for_task(task, "task.suspended", approval_id=request.approval_id)
    step.touch(task)


def open_request(
    step: Step,
    task: TaskState,
    kind: ApprovalKind,
    rules: list[ApprovalRule],
    reasons: list[str],
    call: ToolCall | None = None,
) -> Approval:
    """Put the task's own call, or one of its tool calls, in the inbox."""
    goal, definition, asker = step.state.goal, step.state.called(task, call), call or task
    lifetimes = [rule.expires_in_ms for rule in rules if rule.expires_in_ms]
    assert asker.input is not None
    request = asker.approval = Approval(
        tenant_id=goal.tenant_id,
        business_instance_id=goal.business_instance_id,
        approval_id=step.new_id("a"),
        goal_id=goal.goal_id,
        graph_version=step.state.head.graph_version,
        task_id=definition.task_id,
        item_index=definition.item_index,
        kind=kind,
        status="pending",
        required_capability=definition.required_capability,
        executor=definition.executor,
        side_effect_class=definition.side_effect_class,
        input=asker.input,
        binding=binding(goal, definition, asker.input),
        idempotency_key=idempotency_key(goal, definition, asker.input),
        reasons=reasons,
        rules=rules,
        votes=[],
        submitter=goal.submitter,
        created_at=step.now,
        expires_at=step.now + timedelta(milliseconds=min(lifetimes)) if lifetimes else None,
    )
    note_approval(
        step,
        task,
        "approval.requested",
        HITL_GATEWAY,
        call,
        capability=definition.required_capability,
        input_digest=digest(asker.input),
        reasons=reasons,
        rules=[rule.model_dump() for rule in rules],
        expires_at=request.expires_at,
    )
    step.touch(task)
    return request
