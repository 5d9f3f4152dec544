"""The HITL Gateway: what a person can do with a request."""

from collections.abc import Sequence
from typing import Literal

from synedrix.domain.amendments import Written, replace_input
from synedrix.domain.catalog import bound_key
from synedrix.domain.documents import storage_problems
from synedrix.domain.errors import Conflict, Forbidden, Problem, Refused, show_path
from synedrix.domain.principals import Principal
from synedrix.domain.records import Approval, Vote
from synedrix.domain.scheduling import conversations, repairs, tool_calls
from synedrix.domain.scheduling.admission import open_request, stop
from synedrix.domain.scheduling.clearance import counts_for, is_met, judge, owe
from synedrix.domain.scheduling.moves import (
    close_approval,
    end_task,
    move_execution,
    move_task,
    note_approval,
    record_outcome,
)
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.scheduler import decide_freed
from synedrix.domain.scheduling.state import Grant, TaskState, ToolCall
from synedrix.domain.scheduling.step import Step, person
from synedrix.domain.scheduling.versions import apply_revision
from synedrix.domain.values import Json, digest


def require_reviewer(approval: Approval, who: Principal, authors: Sequence[str]) -> None:
    if any(counts_for(rule, who.name, who.effective_roles, authors) for rule in approval.rules):
        return
    if any(counts_for(rule, who.name, who.effective_roles, ()) for rule in approval.rules):
        raise Forbidden(f'"{who.name}" submitted or replanned this goal, so someone else must decide')
    roles = sorted({role for rule in approval.rules for role in rule.roles})
    raise Forbidden(f'"{who.name}" needs the role {" or ".join(roles)} to decide this')


def require_kind(approval: Approval, resolving: bool) -> None:
    if resolving and approval.kind != "outcome_unknown":
        raise Conflict("this request is not about an unknown outcome; approve or reject it")
    if not resolving and approval.kind == "outcome_unknown":
        raise Conflict("nobody knows whether this effect happened. Find out, and say so with resolve")


def vote(
    step: Step,
    task: TaskState,
    call: ToolCall | None,
    who: Principal,
    decision: Literal["approved", "rejected"],
    comment: str | None,
) -> Approval:
    """One rejection decides. Approval needs every rule's quorum of distinct principals."""
    asker = call or task
    approval = asker.approval
    assert approval
    if any(cast.principal == who.name and cast.decision == decision for cast in approval.votes):
        return approval
    _cast(step, task, call, who, decision, comment)
    roles_by_principal = {cast.principal: cast.roles for cast in approval.votes}
    if decision == "rejected":
        close_approval(step, task, "rejected", person(who.name), call)
        saying = f": {comment}" if comment else ""
        owe(
            step.state,
            step.state.called(task, call),
            asker.input,
            approval.rules,
            f"{who.name} rejected this call earlier{saying}",
        )
        if call:
            tool_calls.reject(step, task, call, f"{who.name} rejected this call{saying}")
            conversations.hear(step, task)
        else:
            stop(step, task, "approval_rejected", comment)
        return approval
    if all(is_met(rule, roles_by_principal, step.state.head.authors) for rule in approval.rules):
        close_approval(step, task, "approved", person(who.name), call)
        grant = (
            asker.granted
            if asker.granted and asker.granted.binding == approval.binding
            else Grant(binding=approval.binding)
        )
        agreed = dict(grant.roles_by_principal)
        for name, roles in roles_by_principal.items():
            # One person may have answered an earlier request for this call with another key, and so other roles.
            agreed[name] = sorted({*agreed.get(name, ()), *(roles if approval.kind != "escalation" else ())})
        asker.granted = Grant(
            binding=approval.binding,
            roles_by_principal=agreed,
            approval_ids=[*grant.approval_ids, approval.approval_id],
            escalation_approved=grant.escalation_approved or approval.kind == "escalation",
        )
        if call:
            conversations.hear(step, task)
        else:
            if task.execution:
                move_execution(task, "started")
            move_task(task, "pending")
            step.undecided.append(task.task_id)
    step.touch(task)
    return approval


def _cast(
    step: Step,
    task: TaskState,
    call: ToolCall | None,
    who: Principal,
    decision: Literal["approved", "rejected"],
    comment: str | None,
) -> None:
    approval = (call or task).approval
    assert approval
    cast = Vote(principal=who.name, roles=sorted(who.effective_roles), decision=decision, comment=comment, at=step.now)
    approval.votes.append(cast)
    note_approval(step, task, "approval.voted", person(who.name), call, vote=cast)


def edit(
    step: Step, task: TaskState, call: ToolCall | None, who: Principal, input: dict[str, Json], comment: str | None
) -> Approval | Refused:
    """Replan the task with another input. A block is returned, not raised, so that its event is stored."""
    state, approval, definition = step.state, (call or task).approval, step.state.called(task, call)
    assert approval
    _check_value(step, input, "input", bound_key(definition))
    if digest(input) == digest(approval.input):
        return approval
    if (ruling := judge(state, step.rules, definition, input)).decision == "block":
        why = "; ".join(match.explanation for match in ruling.decisive)
        note_approval(
            step, task, "approval.edit_refused", person(who.name), call, input_digest=digest(input), message=why
        )
        return Refused([Problem("policy_blocked", f"policy blocks this input: {why}", "input")])
    if call or definition.item_index is not None:
        return _edit_in_place(step, task, call, who, input, comment)

    def change(plan: Written, written: Written) -> None:
        replace_input(written, state.structure.nodes[task.task_id].links, {"$literal": input})
        if definition.approval_mode == "conditional":
            # The condition was written for the old input, so an edit could slip under it.
            written["approval"] = {name: value for name, value in written["approval"].items() if name != "when"}
            written["approval_mode"] = "hitl"

    revision = repairs.revise_task(step, task, change)
    if task.task_id not in revision.diff.changed:
        return approval
    note_approval(step, task, "approval.edited", person(who.name), input_digest=digest(input), comment=comment)
    # Or one reviewer of two could edit a call to just under the rule that asked for both.
    owe(state, definition, input, approval.rules, f"{who.name} edited this call")
    reason = comment or f'{who.name} edited the input of "{task.task_id}"'
    apply_revision(step, revision, "reviewer_request", reason, person(who.name), task.cause)
    decide_freed(step)
    return state.tasks[task.task_id].approval or approval


def _edit_in_place(
    step: Step, task: TaskState, call: ToolCall | None, who: Principal, input: dict[str, Json], comment: str | None
) -> Approval:
    """A tool call or an item is no part of the graph, so this is no replan. The gate judges the new input later."""
    if call.doubtful if call else task.acted or task.in_flight:
        raise Conflict("an earlier try of this call may have had its effect, so its input cannot change")
    note_approval(step, task, "approval.edited", person(who.name), call, input_digest=digest(input), comment=comment)
    earlier = close_approval(step, task, "withdrawn", call=call)
    (call or task).input, reason = input, f"{who.name} edited this call"
    owe(step.state, step.state.called(task, call), input, earlier.rules, reason)
    request = open_request(step, task, "tool_call" if call else "task", earlier.rules, [reason], call)
    if not call:
        task.due_at = request.expires_at
        step.new_inputs.add(task.task_id)
    conversations.set_timer(step, task)
    return request


def resolve(
    step: Step,
    task: TaskState,
    call: ToolCall | None,
    who: Principal,
    happened: bool,
    result: Json,
    comment: str | None,
) -> Approval:
    """A person has found out whether the effect happened."""
    if happened:
        _check_value(step, result, "result", bound_key(step.state.called(task, call)))
    elif (call or task).proven:
        raise Conflict("this effect did happen: its worker has since reported success. The audit export has the result")
    elif result is not None:
        raise Refused([Problem("invalid_request", "an effect that did not happen has no result", "result")])
    decision: Literal["approved", "rejected"] = "approved" if happened else "rejected"
    _cast(step, task, call, who, decision, comment)
    approval = close_approval(step, task, decision, person(who.name), call, happened=happened)
    if call:
        tool_calls.resolve(step, task, call, happened, result)
        conversations.hear(step, task)
        return approval
    task.uncertain, task.wait_token = False, None
    if happened:
        source = {"type": "human", "id": who.name, "version": "1"}
        record_outcome(step, task, "success", source, result, [], {"approval_id": approval.approval_id})
        end_task(step, task, Ending("succeeded"))
    else:
        move_task(task, "pending")
        step.touch(task)
        step.undecided.append(task.task_id)
    return approval


def _check_value(step: Step, value: Json, name: Literal["input", "result"], executor: tuple[str, str, str]) -> None:
    limits, catalog = step.rules.limits, step.rules.catalog
    problems = storage_problems(value, (name,), limits.max_value_bytes, limits.max_value_depth)
    contract = (catalog.inputs if name == "input" else catalog.outputs).get(executor)
    if contract and not problems:
        code = "input_invalid" if name == "input" else "output_invalid"
        problems = [
            Problem(code, breach.message, show_path((name, *breach.path))) for breach in contract.breaches(value)
        ]
    if problems:
        raise Refused(problems[:100])
