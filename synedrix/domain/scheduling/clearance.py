"""What policy and the plan demand before one exact call may be made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from synedrix.domain.conditions import Unknown, describe, evaluate
from synedrix.domain.demands import judge_demand
from synedrix.domain.plan import ApprovalRule
from synedrix.domain.policy import Match, Ruling, describe_call
from synedrix.domain.records import Goal, TaskDefinition
from synedrix.domain.scheduling.runnability import reader
from synedrix.domain.scheduling.state import GoalState, Rules, TaskState
from synedrix.domain.structure import Node
from synedrix.domain.values import Json, fingerprint

ANY_APPROVER = ApprovalRule()
_NOT_REVIEWERS = frozenset({"submitter", "viewer"})


@dataclass
class Clearance:
    """At most one of `block`, `missing_step` and `unmet` stands in the way."""

    ruling: Ruling
    block: str | None = None
    missing_step: Match | None = None
    unmet: list[ApprovalRule] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    @property
    def cleared(self) -> bool:
        return not (self.block or self.missing_step or self.unmet)


def binding(goal: Goal, task: TaskDefinition, input: Json) -> str:
    """What an approval is for. The null is the item or tool-call position, which a plain task does not have."""
    return fingerprint([goal.goal_id, task.task_id, None, task.app, task.executor, input])


def idempotency_key(goal: Goal, task: TaskDefinition, input: Json) -> str:
    return fingerprint([goal.goal_id, task.task_id, None, input])[:32]


def call_digest(task: TaskDefinition, input: Json) -> str:
    """The same for the same call, whatever its task is named."""
    return fingerprint([task.required_capability, input])


def is_governed(state: GoalState, rules: Rules, task: TaskDefinition) -> bool:
    if task.policy_required or state.head.blocked_calls:
        return True
    return bool(rules.policies.policies) and any(rules.policies.applicable(describe_call(state.goal, task, None)))


def clear(state: GoalState, rules: Rules, task: TaskState, hooks: Sequence[Match] = ()) -> Clearance:
    node = state.structure.nodes[task.task_id]
    ruling = rules.policies.judge(describe_call(state.goal, node.task, task.input), hooks)
    if call_digest(node.task, task.input) in state.head.blocked_calls and ruling.decision != "block":
        final = Match("platform", "built-in", 0, "final-block", "block", "this call was blocked earlier in the goal")
        ruling = Ruling("block", [*ruling.matches, final])
    if ruling.decision == "block":
        return Clearance(ruling, block="; ".join(match.explanation for match in ruling.decisive))
    for match in ruling.steps:
        verdict = judge_demand(match, node, state.structure, state.tasks)
        if verdict == "missing":
            return Clearance(ruling, missing_step=match)
        if verdict == "denied":
            return Clearance(ruling, block=f"{match.explanation} (the demanded step did not allow it)")
    needed, reasons = _approvals_needed(state, node, ruling)
    grant = task.granted
    votes = grant.roles_by_principal if grant and grant.binding == binding(state.goal, node.task, task.input) else {}
    unmet = [rule for rule in needed if not is_met(rule, votes, state.head.authors)]
    return Clearance(ruling, unmet=unmet, reasons=reasons if unmet else [])


def _approvals_needed(state: GoalState, node: Node, ruling: Ruling) -> tuple[list[ApprovalRule], list[str]]:
    needed: list[ApprovalRule] = []
    reasons: list[str] = []
    if reason := _plan_asks(state, node):
        needed.append(node.task.approval_rule or ANY_APPROVER)
        reasons.append(reason)
    # Where no rule says who decides, the plan may. But it cannot hand the decision to whoever can submit or look.
    plan_names_reviewers = bool(needed) and _NOT_REVIEWERS.isdisjoint(needed[0].roles)
    for match in ruling.decisive if ruling.decision == "require_approval" else ():
        reasons.append(match.reason if match.policy_id == "built-in" else match.explanation)
        rule = match.approval or ANY_APPROVER
        if rule not in needed and not (match.policy_id == "built-in" and plan_names_reviewers):
            needed.append(rule)
    return needed, reasons


def _plan_asks(state: GoalState, node: Node) -> str | None:
    if node.task.approval_mode == "hitl":
        return "this task always needs a person (hitl)"
    if node.approval_when is None:
        return None
    answer = evaluate(node.approval_when, reader(state.facts, state.tasks))
    if isinstance(answer, Unknown):
        return f"the plan's approval condition cannot be decided: {answer.cause}"
    return f"the plan asks for a person when {describe(node.approval_when)}" if answer else None


def counts_for(rule: ApprovalRule, principal: str, roles: Iterable[str], authors: Sequence[str]) -> bool:
    return (rule.allow_submitter or principal not in authors) and not set(roles).isdisjoint(rule.roles)


def is_met(rule: ApprovalRule, roles_by_principal: Mapping[str, list[str]], authors: Sequence[str]) -> bool:
    return sum(counts_for(rule, name, roles, authors) for name, roles in roles_by_principal.items()) >= rule.quorum
