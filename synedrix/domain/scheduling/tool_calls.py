"""An agent's tool calls at the gate. They meet the same policy, approvals, intent and result rows as a task does."""

from dataclasses import replace
from itertools import islice

from msgspec import structs

from synedrix.domain.agents import AgentDeclaration, ToolPermission
from synedrix.domain.catalog import Executor, Offers, bound_key
from synedrix.domain.errors import escape_text, show_path
from synedrix.domain.plan import PlanApproval
from synedrix.domain.records import ToolDefinition
from synedrix.domain.scheduling import conversations
from synedrix.domain.scheduling.admission import open_request, record_decision, remember_block
from synedrix.domain.scheduling.clearance import ANY_APPROVER, clear, describe_intent, idempotency_key, someone
from synedrix.domain.scheduling.moves import close_approval
from synedrix.domain.scheduling.state import Halt, TaskState, ToolCall, Usage
from synedrix.domain.scheduling.step import Row, Step
from synedrix.domain.values import Json, digest
from synedrix.domain.work import Proposal, Report, Verdict

# How often an idempotent effect that gave no answer is repeated under its key, before a person is asked.
_MOST_TRIES = 3


def propose(step: Step, task: TaskState, offers: Offers, proposal: Proposal) -> Verdict:
    """May be asked again and again: a position in the agent's graph names one call, which is made at most once."""
    talk = task.conversation
    assert talk
    if talk.halt or not (call := talk.calls.get(proposal.position) or _take_up(step, task, offers, proposal)):
        return Verdict("stop")
    step.touch(task)
    if call.status == "done":
        return Verdict("done", execution_id=call.execution_id, hop=call.hop)
    if call.status == "refused":
        return Verdict("refused", message=call.message)
    if call.status == "proposed":
        if call.approval or step.state.head.paused:
            return Verdict("wait")
        if call.doubtful and call.definition and not call.definition.idempotent:
            _doubt(step, task, call, "the agent was stopped before that was settled")
            return Verdict("wait")
        if _is_of_another_version(step, task, offers, call):
            call.granted = None
            _check(step, task, offers, structs.replace(proposal, input=call.input), call)
            return propose(step, task, offers, proposal)
        if proposal.hooked and proposal.hooks_saw != digest(call.input):
            return Verdict("consult", input=call.input)
        if not _pass_gate(step, task, call, proposal):
            return Verdict("stop" if talk.halt else "wait")
    assert call.definition
    return Verdict(
        "run",
        hop=call.hop,
        input=call.input,
        attempt=call.tries,
        idempotency_key=idempotency_key(step.state.goal, call.definition, call.input),
        approvers=list(call.granted.roles_by_principal) if call.granted else [],
        escalation_approved=bool(call.granted and call.granted.escalation_approved),
    )


def _is_of_another_version(step: Step, task: TaskState, offers: Offers, call: ToolCall) -> bool:
    app, _, version = key = bound_key(step.state.definition(task))
    agent = offers[key].agent
    assert agent and call.definition
    permission = agent.ceiling.get(call.tool_id)
    return not permission or permission.key(app, version) != bound_key(call.definition)


def _take_up(step: Step, task: TaskState, offers: Offers, proposal: Proposal) -> ToolCall | None:
    talk, definition = task.conversation, step.state.definition(task)
    agent = offers[bound_key(definition)].agent
    assert talk and agent
    if len(talk.calls) >= agent.max_tool_calls:
        message = f"it has proposed {len(talk.calls)} tool calls, which is its budget"
        conversations.halt(step, task, Halt("failure", "CALL_BUDGET_EXCEEDED", message))
        return None
    call = talk.calls[proposal.position] = ToolCall(tool_id=escape_text(proposal.tool_id, 200))
    _check(step, task, offers, proposal, call)
    return call


def _check(step: Step, task: TaskState, offers: Offers, proposal: Proposal, call: ToolCall) -> None:
    """Give the call its definition, or refuse it."""
    definition = step.state.definition(task)
    agent = offers[bound_key(definition)].agent
    assert agent and task.execution
    about = {"tool_id": call.tool_id, "invocation_id": task.execution.invocation_id}
    active = proposal.bound and proposal.tool_id in (definition.active_tool_set or ())
    if not (active and (permission := agent.ceiling.get(proposal.tool_id))):
        reject(step, task, call, f"{call.tool_id} is not among the tools that you may use")
        step.emit_for_task(task, "agent.tool.unauthorized", "warning", agent_id=agent.agent_id, **about)
        return
    tool = offers[permission.key(definition.app, definition.executor.version)]
    breaches = islice(step.rules.catalog.inputs[tool.key].breaches(proposal.input), 5)
    if fault := proposal.fault or "; ".join(f"{show_path(('input', *b.path))}: {b.message}" for b in breaches):
        reject(step, task, call, escape_text(f"the arguments are not valid: {fault}"))
        step.emit_for_task(task, "agent.tool.refused", "warning", code="input_invalid", **about)
        return
    call.input, call.definition = proposal.input, _define(step, task, agent, permission, tool, proposal.position)


def _define(
    step: Step, task: TaskState, agent: AgentDeclaration, permission: ToolPermission, tool: Executor, position: str
) -> ToolDefinition:
    of_the_tool = {
        "required_capability": tool.capability,
        "executor": tool.ref,
        "app": tool.app,
        "side_effect_class": permission.side_effect_class,
        "idempotent": tool.idempotent,
        "approval_mode": "hitl" if permission.approval_tier == "hitl" else "policy",
        "approval": permission.approval and PlanApproval(**dict(permission.approval)),
    }
    unused: Row = {"input_payload": {}, "when": None, "fallback": None, "remediation": None, "active_tool_set": None}
    return ToolDefinition(
        **dict(step.state.definition(task)) | of_the_tool | unused, position=position, agent_id=agent.agent_id
    )


def refuse(call: ToolCall, message: str) -> None:
    call.status, call.message, call.input, call.definition, call.granted = "refused", message, None, None, None


def reject(step: Step, task: TaskState, call: ToolCall, message: str) -> None:
    """Refusing to repeat a call does not settle whether its first try had its effect."""
    if call.doubtful:
        _doubt(step, task, call, "an earlier try gave no answer")
    else:
        refuse(call, message)


def _pass_gate(step: Step, task: TaskState, call: ToolCall, proposal: Proposal) -> bool:
    state, talk, definition, execution = step.state, task.conversation, call.definition, task.execution
    assert talk and definition and execution
    node = replace(state.structure.nodes[task.task_id], task=definition)
    clearance = clear(state, step.rules, node, call, proposal.hooks)
    record_decision(step, task, "tool_call", clearance, call)
    if clearance.unmet:
        open_request(step, task, "tool_call", clearance.unmet, clearance.reasons, call)
    elif clearance.block:
        remember_block(step, definition, call.input)
        conversations.halt(step, task, Halt("blocked", "policy_blocked", f"{call.tool_id}: {clearance.block}"))
    elif demand := clearance.missing_step:
        assert demand.step
        message = f"{call.tool_id}: {demand.explanation}. Put {demand.step.required_capability} before this task"
        conversations.halt(step, task, Halt("blocked", "governance_denied", message))
    if not clearance.cleared:
        return False
    talk.hops += 1
    talk.spend(Usage(tool_calls=1))
    call.status, call.execution_id, call.hop, call.tries = "begun", execution.execution_id, talk.hops, call.tries + 1
    call.doubted_before, call.doubtful = call.doubtful, definition.has_effect
    talk.acted |= definition.has_effect
    conversations.note_doubt(task)
    intent = describe_intent(state.goal, definition, task, call.input) | {
        "hop": call.hop,
        "invocation_id": execution.invocation_id,
        "tool_id": call.tool_id,
        "executor": definition.executor.model_dump(),
        "side_effect_class": definition.side_effect_class,
    }
    step.intents.append(intent | {"input": call.input})
    step.emit_for_task(task, "agent.tool.intended", intent=intent)
    return True


def record(step: Step, task: TaskState, position: str, hop: int, report: Report) -> bool:
    """How a call ended, unless that is stored already. The agent then proposes it once more, to learn what follows."""
    assert task.conversation
    call = task.conversation.calls[position]
    if call.status != "begun" or call.hop != hop:
        return False
    assert call.definition
    succeeded = report.status in ("success", "partial")
    if succeeded:
        call.doubtful = False
    elif report.no_effect:
        call.doubtful = call.doubted_before
    call.status = "proposed"
    if call.doubtful and not (call.definition.idempotent and call.tries < _MOST_TRIES):
        # Its result row is left for the person who finds out.
        _doubt(step, task, call, f"the call ended with {report.errors[0]['code']}")
    else:
        happened = True if succeeded else False if report.no_effect else None
        _store_result(step, task, call, happened, report.status, report.result, report.errors)
        if report.status == "blocked":
            # Final, like policy's block. Otherwise the model could feel its way to what it is allowed.
            message = f"{call.tool_id}: {report.errors[0]['message']}"
            conversations.halt(step, task, Halt("blocked", "policy_blocked", message))
        if report.status == "escalated" and not task.conversation.halt:
            rules = someone(call.definition.approval_rule)
            open_request(step, task, "escalation", rules, [report.errors[0]["message"]], call)
        elif not call.doubtful:
            _finish(call)
    conversations.note_doubt(task)
    step.touch(task)
    return True


def _finish(call: ToolCall) -> None:
    call.status, call.input, call.definition, call.granted = "done", None, None, None


def _store_result(
    step: Step, task: TaskState, call: ToolCall, happened: bool | None, status: str, result: Json, errors: list[Row]
) -> None:
    where: Row = {"execution_id": call.execution_id, "hop": call.hop}
    row = where | {"happened": happened, "status": status, "result": result, "errors": errors}
    step.effect_results.append(row)
    step.emit_for_task(
        task, "agent.tool.returned", **where, tool_id=call.tool_id, outcome_status=status, digest=digest(row)
    )


def _doubt(step: Step, task: TaskState, call: ToolCall, why: str) -> None:
    assert task.conversation
    if not task.conversation.halt:
        open_request(step, task, "outcome_unknown", [ANY_APPROVER], [f"the effect may have happened: {why}"], call)


def resolve(step: Step, task: TaskState, call: ToolCall, happened: bool, result: Json) -> None:
    call.doubtful, call.tries, call.proven = False, 0, False
    errors = [] if happened else [{"code": "did_not_happen", "message": "a person said so", "retryable": True}]
    _store_result(step, task, call, happened, "success" if happened else "failure", result, errors)
    if happened:
        _finish(call)


def abandon(step: Step, task: TaskState, for_good: bool) -> None:
    """The invocation is over, and nobody will report on its calls. `for_good` if none will be proposed again."""
    assert task.conversation
    for call in task.conversation.calls.values():
        if call.status == "begun":
            call.status = "proposed"
        in_doubt = call.doubtful and call.definition and (for_good or not call.definition.idempotent)
        if in_doubt and not (call.approval and call.approval.kind == "outcome_unknown"):
            if call.approval:
                close_approval(step, task, "withdrawn", call=call)
            _doubt(step, task, call, "its worker stopped before it reported")
    conversations.note_doubt(task)
