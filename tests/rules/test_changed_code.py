"""Goals whose executors change under them: nothing is dropped in silence, and nothing is done twice."""

import pytest

from synedrix.domain.agents import tool_calls
from synedrix.domain.agents.declarations import AgentDeclaration
from synedrix.domain.errors import Conflict
from synedrix.domain.governance import reviews
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling import attempts, control, upgrades
from synedrix.domain.scheduling.replans import apply_revision, revise
from synedrix.domain.scheduling.why import explain
from synedrix.domain.scheduling.work import Proposal, Report
from tests.plans.support import executor, ref, task
from tests.rules.world import ALICE, World, failure

DONE, WAITS = Report(status="success", result=1), Report(status="waiting")
TOOLS = [
    {"tool_id": "tool:shop-note", "capability": "note", "side_effect_class": "low", "approval_tier": "policy"},
    {"tool_id": "tool:shop-pay", "capability": "pay", "side_effect_class": "irreversible", "approval_tier": "hitl"},
]
CLERK = AgentDeclaration(agent_id="clerk", name="Clerk", decision_scope="execute", tool_permissions=TOOLS)
EACH = task(
    "a", "note", for_each={"items": [1, 2, 3], "max_items": 3, "concurrency": 1}, input_payload={"n": ref("item")}
)


def catalog(**available):
    """Of `v1=True, v2=False` and so on."""
    return Catalog(
        executor(name, version=version[1:], available=there, **declared)
        for version, there in available.items()
        for name, declared in {
            "note": {"side_effect_class": "low", "idempotent": False},
            "pay": {"side_effect_class": "irreversible"},
            "clerk": {"type": "agent", "agent": CLERK},
        }.items()
    )


def world_of(*tasks):
    return World({"tasks": list(tasks)}, (), catalog(v1=True))


def deploy(world, old_stays=False):
    world.catalog = catalog(v1=old_stays, v2=True)
    world.enact(())
    world.pass_time(1)


def upgrade(step):
    plan, newer = upgrades.plan_upgrade(step.state, step.rules.catalog)
    apply_revision(step, revise(step.state, step.rules, plan, ALICE, upgrades=newer), "capability_unavailable", "why")


def replan(step):
    apply_revision(step, revise(step.state, step.rules, step.state.structure.plan(), ALICE), "policy_step", "why")


def propose(world, tool):
    """The gate's word on a call. One that may run is made."""
    proposal, agent = Proposal(position=tool, tool_id=f"tool:shop-{tool}"), world.state.tasks["a"]
    verdict = world.do(tool_calls.propose, agent, world.catalog.executors, proposal)
    if verdict.word == "run":
        world.do(tool_calls.record, agent, tool, verdict.hop, DONE)
    return verdict.word


def agent_that_has_mailed_and_waits(**fields):
    world = world_of(task("a", "clerk", **fields))
    lease, _ = world.begin("a")
    assert [propose(world, "note"), propose(world, "pay")] == ["run", "wait"]
    world.do(attempts.finish, lease, WAITS)
    return world


@pytest.mark.parametrize("move", [upgrade, replan])
def test_the_items_that_are_left_move_to_the_new_version_and_none_repeats(move):
    world = world_of(EACH, task("b", "note", requires=["a"]))
    made = [world.call("a[0]", DONE)]
    deploy(world)

    for name in ("a", "a[1]"):
        why = explain(world.state, world.rules, world.state.tasks[name])
        assert "version 1" in why.summary and why.remedy.endswith("synedrix upgrade g1")
    world.do(move)
    made += [world.call(name, DONE) for name in ("a[1]", "a[2]", "b")]

    assert [(work.input.get("n"), work.executor[2]) for work in made] == [(1, "1"), (2, "2"), (3, "2"), (None, "2")]
    assert (world.state.head.status, world.state.tasks["a"].result) == ("completed", [1, 1, 1])
    assert [x.executor_version for x in world.executions.values() if x.status == "completed"] == ["1", "2", "2", "2"]


@pytest.mark.parametrize("move", [upgrade, replan])
@pytest.mark.parametrize("approved", [True, False])
def test_an_agent_goes_on_under_the_new_version_and_its_open_call_is_asked_for_again(move, approved):
    world = agent_that_has_mailed_and_waits()
    deploy(world)
    if approved:
        world.answer("a", reviews.vote, "approved", None)

    world.do(move)

    assert not world.step.ended_threads
    lease, _ = world.begin("a")
    assert [propose(world, "note"), propose(world, "pay")] == ["done", "wait"]
    assert world.answer("a", reviews.vote, "approved", None).executor.version == "2"
    assert propose(world, "pay") == "run"
    world.do(attempts.finish, lease, DONE)
    assert world.state.head.status == "completed"


def test_an_upgrade_moves_a_pinned_version_and_retries_nothing():
    world = world_of(task("a", "note"), task("b", "note", executor={"version": "1"}))
    world.call("a", failure())
    deploy(world, old_stays=True)

    world.do(upgrade)

    assert (world.call("b", DONE).executor[2], world.standing("a")) == ("2", ("failed", "executor_error"))


def test_an_upgrade_keeps_a_wait_and_a_question_about_an_unknown_outcome():
    world = world_of(task("a", "note"), task("b", "note"))
    world.call("a", Report(status="waiting", wait_seconds=60, wait_token="t"))
    world.call("b", failure(no_effect=False))
    deploy(world)

    world.do(upgrade)

    assert [world.standing(name) for name in "ab"] == [("running", None), ("waiting_approval", "outcome_unknown")]
    world.pass_time(60)
    assert world.call("a", DONE).wait_token == "t"


def test_an_upgrade_moves_nothing_with_no_newer_version_and_refuses_a_running_task():
    world = world_of(task("a", "note"))
    assert upgrades.plan_upgrade(world.state, world.catalog)[1] == {}
    world.begin("a")
    deploy(world, old_stays=True)
    with pytest.raises(Conflict, match="is running on its old version"):
        world.do(upgrade)


def test_an_agent_cannot_succeed_or_fall_back_with_an_approved_call_unmade():
    world = world_of(task("a", "clerk", fallback={"required_capability": "note"}))
    lease, _ = world.begin("a")
    propose(world, "pay")
    world.do(attempts.finish, lease, WAITS)
    world.answer("a", reviews.vote, "approved", None)

    world.call("a", DONE)

    assert world.state.head.status == "failed"
    assert "tool:shop-pay" in (message := world.state.tasks["a"].reason_message) and "code has changed" in message


def test_checkpoints_are_kept_only_while_a_replan_could_go_on_from_them():
    def dropped(world, operation, *arguments):
        world.do(operation, *arguments)
        return bool(world.step.ended_threads)

    def without_the_agent(step):
        apply_revision(
            step, revise(step.state, step.rules, {"tasks": [task("b", "note")]}, ALICE), "policy_step", "why"
        )

    idle, acted = world_of(task("a", "clerk")), agent_that_has_mailed_and_waits()
    acted.answer("a", reviews.vote, "rejected", None)

    assert dropped(agent_that_has_mailed_and_waits(), control.cancel, "alice", "")
    assert dropped(idle, attempts.finish, idle.begin("a")[0], failure())
    assert not dropped(acted, attempts.finish, acted.begin("a")[0], failure())
    assert not dropped(acted, replan)
    assert dropped(acted, without_the_agent)
