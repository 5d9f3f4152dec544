"""The life of one execution: claim, gate, report. Each is fenced by the lease."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from synedrix.domain.catalog import Executor, Offers, bound_key, short_name
from synedrix.domain.policy import Match, describe_call
from synedrix.domain.records import Goal, TaskDefinition
from synedrix.domain.scheduling import conversations, repairs, tool_calls
from synedrix.domain.scheduling.admission import ask, block, enforce, hold_back
from synedrix.domain.scheduling.clearance import describe_intent, idempotency_key, is_governed, someone
from synedrix.domain.scheduling.moves import end_execution, end_task, error, move_execution, move_task
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.state import TaskState
from synedrix.domain.scheduling.step import Actor, Step
from synedrix.domain.statuses import SIDE_EFFECT_RANK, ExecutionStatus, OutcomeStatus
from synedrix.domain.values import Json, digest
from synedrix.domain.work import Lease, Report, Work

_EXECUTION_STATUS: dict[str, ExecutionStatus] = {"failure": "failed", "timeout": "timed_out"}


def describe_work(goal: Goal, definition: TaskDefinition, task: TaskState, input: Json, gated: bool = False) -> Work:
    return Work(
        executor=bound_key(definition),
        input=input,
        timeout_ms=definition.timeout_ms,
        gated=gated,
        call=describe_call(goal, definition, None),
        goal_id=goal.goal_id,
        task_id=definition.task_id,
        item_index=definition.item_index,
        correlation_id=goal.correlation_id,
        idempotency_key=idempotency_key(goal, definition, input),
        attempt=task.attempts + (not task.execution),
        approvers=list(task.granted.roles_by_principal) if task.granted else [],
        escalation_approved=bool(task.granted and task.granted.escalation_approved),
        wait_token=task.wait_token,
    )


def claim(step: Step, lease: Lease, worker_id: str, offers: Offers) -> Work | None:
    """Take an execution, unless it is gone, taken, held back, or not this worker's to run."""
    state = step.state
    if not (task := state.executing(lease.execution_id)):
        return None
    assert task.execution
    definition = state.definition(task)
    if not (offer := offers.get(bound_key(definition))):
        return None
    if task.execution.lease_id != lease.lease_id:
        if task.status != "runnable":
            return None
        # A limit that was lowered after this was queued. Not a rate, whose count may only seem spent for being lost.
        if crowded := [quota for quota in step.quotas.over(bound_key(definition)) if quota.is_crowded(state, by=1)]:
            hold_back(step, task, "limit_reached", str(crowded[0]))
            return None
        begin(step, task, worker_id)
        task.execution.lease_id = lease.lease_id
        task.execution.lease_expires_at = step.now + timedelta(seconds=step.rules.lease_seconds)
        step.touch(task)
        if is_stricter(offer, definition):
            message = f'"{offer.id}" now declares more than when this version was validated. Replan the goal.'
            errors = [error("executor_changed", message)]
            conclude(step, task, Report(status="failure", errors=errors, no_effect=not task.execution.effect_intended))
            return None
    work = describe_work(state.goal, definition, task, task.input, is_governed(state, step.rules, definition))
    work.authors = list(state.head.authors)
    if offer.agent:
        work.invocation = conversations.invoke(step, task, offer.agent)
    return work


def is_stricter(offer: Executor, task: TaskDefinition) -> bool:
    return (
        SIDE_EFFECT_RANK[offer.side_effect_class] > SIDE_EFFECT_RANK[task.side_effect_class]
        or (task.idempotent and not offer.idempotent)
        or (offer.approval_mode == "hitl" and task.approval_mode != "hitl")
    )


def begin(step: Step, task: TaskState, worker_id: str) -> None:
    execution = task.execution
    assert execution
    first = execution.worker_id is None
    move_task(task, "running")
    move_execution(task, "running")
    execution.worker_id = worker_id
    if not (definition := step.state.definition(task)).inline:
        for quota in step.quotas.over(bound_key(definition)):
            quota.started += 1
    if first:
        execution.started_at = step.now
        task.started_at = task.started_at or step.now
    event_type = "task.started" if first else "task.resumed"
    step.emit_for_task(task, event_type, execution_id=execution.execution_id, attempt=execution.attempt)


def holder(step: Step, lease: Lease) -> TaskState | None:
    task = step.state.executing(lease.execution_id)
    return task if task and task.execution and task.execution.lease_id == lease.lease_id else None


def gate(step: Step, lease: Lease, hooks: Sequence[Match] = ()) -> bool:
    """The one gate. True only if the lease holds, the goal is active and policy agrees; the intent is then stored.

    A cancellation, or a replan that changes the task, has ended the execution and so the lease.
    """
    state = step.state
    if not (task := holder(step, lease)):
        return False
    execution, definition = task.execution, state.definition(task)
    assert execution
    if state.head.paused:
        move_execution(task, "started")
        execution.lease_id = None
        hold_back(step, task, "paused", "the goal is paused")
        return False
    if not enforce(step, task, "gate", hooks):
        return False
    if definition.has_effect and not execution.effect_intended:
        execution.effect_intended = True
        intent = describe_intent(state.goal, definition, task, task.input)
        step.intents.append(intent)
        step.emit_for_task(task, "task.effect_intended", intent=intent)
    step.touch(task)
    return True


def finish(step: Step, lease: Lease, report: Report) -> bool:
    """False if the lease no longer holds, in which case nothing has changed."""
    if task := holder(step, lease):
        conclude(step, task, report)
    return task is not None


def keep_late_report(step: Step, lease: Lease, task_id: str, effect_intended: bool, report: Report) -> None:
    """A newer attempt, a person or nobody owns the task now. The report is evidence, and changes nothing."""
    late = {
        "execution_id": lease.execution_id,
        "status": report.status,
        "result": report.result,
        "errors": report.errors,
    }
    step.late_reports.append({**late, "lease_id": lease.lease_id})
    hop = report.context.get("hop")
    if effect_intended and not hop:
        _record_effect(step, lease.execution_id, report, None)
    payload = {"execution_id": lease.execution_id, "outcome_status": report.status, "digest": digest(late)}
    step.emit("task.late_report_received", ("task", task_id), payload, severity="warning")
    task = step.state.tasks.get(task_id)
    if not task or report.status not in ("success", "partial"):
        return
    for call in conversations.unknown_calls(task):
        call.proven |= (call.execution_id, call.hop) == (lease.execution_id, hop)
        step.touch(task)
    if task.reason_code == "outcome_unknown" and not (task.proven or task.conversation):
        task.proven, task.reason_message = True, f"{task.reason_message}. Its worker has since reported success"
        step.touch(task)


def lose(step: Step, execution_id: str) -> None:
    """The store has revoked this execution's lease."""
    if task := step.state.executing(execution_id):
        assert task.execution
        task.execution.lease_id = None
        conclude(step, task, Report(status="lost", errors=[error("lease_lost", "the worker stopped answering", True)]))


def conclude(step: Step, task: TaskState, report: Report) -> None:
    """Record how an attempt ended, and route its task by that."""
    execution, definition = task.execution, step.state.definition(task)
    assert execution
    emit_app_events(step, task, report, (execution.executor_type, execution.executor_id))
    if definition.executor.type == "workflow" and (sub_goal_id := report.context.get("sub_goal_id")):
        task.sub_goal_id = sub_goal_id
        if report.status in ("failure", "blocked"):
            step.ended_sub_goals.add(sub_goal_id)
    if task.conversation:
        report = conversations.overruled(task, report)
        tool_calls.abandon(step, task, for_good=report.status in ("success", "partial"))
    if report.status == "waiting":
        if task.conversation and report.wait_token is None:
            conversations.suspend(step, task)
        else:
            _wait(step, task, report)
        return
    lost = report.status == "lost"
    status: OutcomeStatus = "failure" if report.status == "lost" else report.status
    end_execution(
        step, task, _EXECUTION_STATUS.get(status, "completed"), status, report.result, report.errors, report.context
    )
    if execution.effect_intended:
        task.uncertain |= not report.no_effect
        if not lost or report.no_effect:
            _record_effect(step, execution.execution_id, report, task.outcome_id)
    if not lost:
        task.wait_token = None
    message = report.errors[0]["message"] if report.errors else None
    if conversations.end_if_stopped(step, task):
        return
    if conversations.unknown_calls(task):
        conversations.suspend(step, task)
    elif status in ("success", "partial"):
        task.partial, task.uncertain = status == "partial", False
        end_task(step, task, Ending("succeeded"))
    elif task.uncertain and not definition.idempotent:
        _reconsider(step, task, f"attempt {execution.attempt} ended with {report.errors[0]['code']}")
    elif status == "escalated":
        ask(
            step,
            task,
            "escalation",
            someone(definition.approval_rule),
            [message or "the executor asks for a person"],
        )
    elif status == "blocked" and task.sub_goal_id:
        # Not final, as a block of this call would be: the sub-goal can be replanned, and then this task.
        end_task(step, task, Ending("blocked", "upstream_blocked", message, stopped=True))
    elif status == "blocked":
        block(step, task, message or "the executor refused")
    elif status == "skipped":
        end_task(step, task, Ending("skipped", "executor_skipped", message))
    elif lost and (losses := task.losses + 1) < step.rules.limits.max_lost_attempts:
        task.losses = losses
        _reconsider(step, task, None)
    else:
        _retry_or_fail(step, task, report, lost)


def emit_app_events(step: Step, task: TaskState, report: Report, actor: Actor) -> None:
    for event_type, payload in report.events:
        domain = short_name(step.state.definition(task).app)
        step.emit(event_type, ("task", task.task_id), payload, task.cause, actor, domain=domain)


def _reconsider(step: Step, task: TaskState, message: str | None) -> None:
    move_task(task, "pending", None, message)
    step.touch(task)
    step.undecided.append(task.task_id)


def _retry_or_fail(step: Step, task: TaskState, report: Report, lost: bool) -> None:
    retry, first = step.state.definition(task).retry, report.errors[0]
    task.failures += 1
    message = first["message"] if first["code"] == report.reason else f"{first['code']}: {first['message']}"
    if not lost and first["retryable"] and task.failures < retry.max_attempts:
        move_task(task, "retrying", report.reason, message)
        task.due_at = step.now + timedelta(milliseconds=retry.delay_ms(task.failures))
        step.emit_for_task(task, "task.retry_scheduled", "warning", due_at=task.due_at)
        step.touch(task)
        return
    ending = Ending("failed", report.reason, message + (" (its effect may have happened)" if task.uncertain else ""))
    if first["code"] == conversations.CODE_CHANGED or not (
        repairs.remediate(step, task, first["code"], ending)
        or repairs.fall_back(step, task, "recoverable_failure", first["code"], ending)
    ):
        end_task(step, task, ending)


def _wait(step: Step, task: TaskState, report: Report) -> None:
    assert task.execution
    move_execution(task, "waiting")
    task.execution.lease_id, task.execution.inline = None, False
    task.wait_token = report.wait_token
    until = report.wait_until or step.now + timedelta(seconds=report.wait_seconds)
    task.due_at = min(until, _deadline(step, task) or until)
    step.emit_for_task(
        task, "task.waited", due_at=task.due_at, **{"sub_goal_id": task.sub_goal_id} if task.sub_goal_id else {}
    )
    step.touch(task)


def _deadline(step: Step, task: TaskState) -> datetime | None:
    """Only a timeout that the plan wrote bounds a wait. The executor's own, and the default, are for one call."""
    definition = step.state.definition(task)
    if task.execution and definition.task_id in step.state.structure.with_a_timeout:
        return task.execution.started_at + timedelta(milliseconds=definition.timeout_ms)
    return None


def time_out_wait(step: Step, task: TaskState) -> bool:
    """True if the timer that is due was the attempt's deadline. A wait that was over in time goes on, however late."""
    if task.due_at != _deadline(step, task):
        return False
    errors = [error("timeout", f"it was still waiting after {step.state.definition(task).timeout_ms:,} ms", True)]
    conclude(step, task, Report(status="timeout", reason="timeout", errors=errors))
    return True


def end_wait(step: Step, state_id: str, sub_goal_id: str) -> bool:
    """A sub-goal has ended. False if its task's executor is running, and so may yet begin to wait on old news."""
    task = step.state.tasks.get(state_id)
    waiting = task and task.status == "running" and task.execution and task.execution.status == "waiting"
    if task and waiting and task.sub_goal_id == sub_goal_id:
        task.due_at = step.now
        step.emit_for_task(task, "task.sub_goal_ended", sub_goal_id=sub_goal_id)
        step.touch(task)
    return not (task and task.execution and task.execution.status == "running")


def _record_effect(step: Step, execution_id: str, report: Report, outcome_id: str | None) -> None:
    happened = True if report.status in ("success", "partial") else False if report.no_effect else None
    step.effect_results.append({"execution_id": execution_id, "happened": happened, "outcome_id": outcome_id})
