"""A call that waits: it is judged again when it comes back, and a timeout that the plan wrote bounds it."""

import pytest

from synedrix.domain.errors import Conflict
from synedrix.domain.governance import reviews
from synedrix.domain.governance.policy import Match, read_policy
from synedrix.domain.limits import Limits
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling import waking
from synedrix.domain.scheduling.work import Report
from tests.plans.support import executor, task
from tests.rules.world import CATALOG, World, failure

DONE = Report(status="success", result=1)
UNKNOWN = ("waiting_approval", "outcome_unknown")


def waiting(seconds=10, **more):
    return Report(status="waiting", wait_seconds=seconds, wait_token="t", **more)


def rule(decision, **more):
    rules = [{"rule_id": "r", "capability": "note", "decision": decision, **more}]
    return [read_policy({"policy_id": "p", "rules": rules}, Limits())]


def resumed_under(policies, name="a", **fields):
    world = World({"tasks": [task("a", "note", **fields)]})
    world.call(name, waiting())
    world.enact(policies)
    world.pass_time(11)
    return world


@pytest.mark.parametrize(
    ("policies", "hooks"), [(rule("block"), ()), ((), [Match("app", "hooks", 0, "hook", "block", "no")])]
)
def test_a_resumed_call_that_is_now_blocked_is_not_made_and_a_person_says_what_it_did(policies, hooks):
    world = resumed_under(policies)

    assert world.begin("a", hooks) is None
    assert world.standing("a") == UNKNOWN
    world.answer("a", reviews.resolve, False, None, None)
    assert world.standing("a") == ("blocked", "policy_blocked")


def test_a_resumed_call_that_now_needs_approval_goes_on_where_it_was():
    world = resumed_under(rule("require_approval"))

    assert world.begin("a") is None
    world.answer("a", reviews.vote, "approved", None)
    work = world.call("a", DONE)

    assert (work.wait_token, work.attempt, world.state.head.status) == ("t", 1, "completed")
    assert sum(event["event_type"] == "task.effect_intended" for event in world.events) == 1


@pytest.mark.parametrize(
    "stop", [lambda world: world.answer("a", reviews.vote, "rejected", None), lambda world: world.pass_time(61)]
)
def test_a_resumed_call_that_is_rejected_or_not_decided_is_put_to_a_person(stop):
    world = resumed_under(rule("require_approval", approval={"expires_in_ms": 60_000}))
    world.begin("a")

    stop(world)

    assert world.standing("a") == UNKNOWN
    world.answer("a", reviews.resolve, True, 7, None)
    assert (world.state.head.status, world.state.tasks["a"].result) == ("completed", 7)


def test_the_input_of_a_call_that_has_begun_cannot_be_edited():
    world = resumed_under(rule("require_approval"), "a[0]", for_each={"items": [1], "max_items": 1})
    world.begin("a[0]")

    with pytest.raises(Conflict, match="may have had its effect"):
        world.answer("a[0]", reviews.edit, {"other": 1}, None)


def test_a_retry_that_is_blocked_after_an_unanswered_attempt_is_put_to_a_person():
    world = World({"tasks": [task("a", "note", retry={"max_attempts": 2, "backoff_ms": 1000})]})
    world.call("a", failure(no_effect=False))
    world.enact(rule("block"))

    world.pass_time(2)

    assert world.standing("a") == UNKNOWN


KINDS = Catalog([*CATALOG.executors.values(), executor("inner", type="workflow"), executor("brief", timeout_ms=1000)])


@pytest.mark.parametrize(
    ("capability", "ending"),
    [("slow", ("failed", "timeout")), ("note", ("failed", "timeout")), ("inner", ("failed", "timeout"))],
)
@pytest.mark.parametrize("each", [None, {"items": [1], "max_items": 1}])
def test_a_written_timeout_bounds_a_wait(capability, ending, each):
    world = World({"tasks": [task("a", capability, timeout_ms=1000, **{"for_each": each} if each else {})]}, (), KINDS)
    world.call("a[0]" if each else "a", waiting())

    world.pass_time(1)

    assert (world.standing("a"), world.outcomes[0]["status"]) == (ending, "timeout")
    assert ("cancel_sub_goal" in dict(world.step.chores)) == (capability == "inner")


def test_a_timeout_counts_all_the_waits_of_one_attempt():
    world = World({"tasks": [task("a", "slow", timeout_ms=15_000)]})
    world.call("a", waiting())
    world.pass_time(10)
    world.call("a", waiting())

    world.pass_time(5)

    assert world.standing("a") == ("failed", "timeout")


@pytest.mark.parametrize("written", [task("a", "slow"), task("a", "brief"), task("a", "slow", timeout_ms=601_000)])
def test_a_wait_goes_on_however_late_if_no_written_timeout_ended_before_it(written):
    world = World({"tasks": [written]}, (), KINDS)
    world.call("a", waiting(600))

    world.pass_time(5000)
    world.call("a", DONE)

    assert world.state.head.status == "completed"


def test_a_sub_goal_that_ends_in_time_ends_the_wait():
    world = World({"tasks": [task("a", "inner", timeout_ms=1000)]}, (), KINDS)
    world.call("a", waiting(context={"sub_goal_id": "g2"}))

    world.do(waking.sub_goal_ended, "a", "g2")
    world.pass_time(2)

    assert world.standing("a") == ("runnable", None)
