"""A plan that a model made, and that could act. Nothing of it runs until a person has accepted it."""

from synedrix.domain.governance.principals import Principal
from synedrix.domain.plans.plan import ApprovalRule
from synedrix.domain.records import Approval, ExecutorRef
from synedrix.domain.scheduling.endings import end_task
from synedrix.domain.scheduling.moves import move_graph
from synedrix.domain.scheduling.runnability import Ending
from synedrix.domain.scheduling.step import HITL_GATEWAY, ORCHESTRATOR, Actor, Step, person
from synedrix.domain.scheduling.versions import set_going
from synedrix.domain.statuses import SIDE_EFFECT_RANK, ApprovalStatus, Decision


def propose(step: Step) -> None:
    state, goal = step.state, step.state.goal
    offers = (e for node in state.structure.nodes.values() for e in step.rules.catalog.reach(node.task))
    effects = [node.task.side_effect_class for node in state.structure.nodes.values()]
    request = state.head.proposal = Approval(
        tenant_id=goal.tenant_id,
        business_instance_id=goal.business_instance_id,
        approval_id=step.new_id("a"),
        goal_id=goal.goal_id,
        graph_version=1,
        task_id="goal",
        kind="plan",
        status="pending",
        required_capability="plan",
        executor=ExecutorRef(type="agent", id=ORCHESTRATOR[1], version="1"),
        side_effect_class=max([*effects, *(e.side_effect_class for e in offers)], key=SIDE_EFFECT_RANK.__getitem__),
        input=state.structure.plan() | {"input": goal.input},
        binding=state.structure.graph_hash,
        idempotency_key="",
        reasons=["a model made this plan, and it can have side effects"],
        rules=[ApprovalRule()],
        votes=[],
        submitter=goal.submitter,
        created_at=step.now,
        expires_at=None,
    )
    step.emit_for_goal("goal.proposed", {"status": "proposed", "graph_version": 1})
    step.open_request(request, None)


def close(step: Step, status: ApprovalStatus, actor: Actor = HITL_GATEWAY) -> str:
    request, step.state.head.proposal = step.state.head.proposal, None
    assert request
    return step.close_request(request, status, None, actor)


def decide(step: Step, who: Principal, decision: Decision, comment: str | None) -> Approval:
    """Accepting a plan approves none of its calls: each still meets policy, and people, in its turn."""
    request = step.state.head.proposal
    assert request
    step.cast_vote(request, who, decision, comment, None)
    cause = close(step, decision, person(who.name))
    if decision == "approved":
        move_graph(step, "validated", "goal.accepted")
        set_going(step, cause)
        return request
    for task in step.state.tasks.values():
        task.cause = cause
        end_task(step, task, Ending("cancelled", "cancelled", comment or f"{who.name} rejected the plan"))
    move_graph(step, "cancelled")
    return request
