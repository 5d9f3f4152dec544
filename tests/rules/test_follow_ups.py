"""While nobody decides, people are reminded, and deputies come to count."""

import pytest

from synedrix.domain.errors import Forbidden
from synedrix.domain.governance import reviews
from synedrix.domain.governance.policy import read_policy
from synedrix.domain.governance.principals import Principal
from tests.plans.support import LIMITS, task
from tests.rules.support import done, form, happenings
from tests.rules.world import World

ASKED = ("waiting_approval", "approval_required")
TO_THE_BOSS = {"escalate": [{"after_ms": 60_000, "roles": ["boss"]}]}


def decide(world, name, *roles, operation=reviews.vote, saying="approved"):
    who, [request] = Principal(name, "acme", frozenset(roles)), world.state.tasks["a"].requests
    reviews.require_reviewer(request, who, world.state.head.authors)
    world.do(operation, *world.state.asking(request.approval_id), who, saying, None)


def asking(approval, *rules):
    rules = [{"rule_id": "r", "capability": "note", "decision": "require_approval", "approval": rule} for rule in rules]
    policies = [read_policy({"policy_id": "p", "rules": rules}, LIMITS)] if rules else ()
    return World({"tasks": [task("a", "note", approval=approval)]}, policies)


def test_reminders_keep_their_beat_and_those_that_were_missed_become_one():
    world, counts = asking({"remind_every_ms": 60_000}), []

    for seconds in (59, 1, 30, 600, 29, 1):
        world.pass_time(seconds)
        counts.append(len(happenings(world, "approval.reminded")))

    assert counts == [0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("end", [lambda world: decide(world, "bob", "approver"), lambda world: world.pass_time(90)])
def test_nobody_is_reminded_of_a_request_that_is_over(end):
    world = asking({"remind_every_ms": 60_000, "expires_in_ms": 90_000})

    end(world)
    world.pass_time(600)

    assert not happenings(world, "approval.reminded")


def test_a_deputy_may_decide_only_after_its_time_and_that_holds_at_the_gate():
    world = asking(TO_THE_BOSS | {"remind_every_ms": 60_000})
    world.pass_time(59)
    with pytest.raises(Forbidden, match="needs the role approver"):
        decide(world, "cleo", "boss")

    world.pass_time(1)
    decide(world, "cleo", "boss")

    assert happenings(world, "approval.reminded")[0]["payload"]["roles"] == ["approver", "boss"]
    assert world.call("a", done()).approvers == ["cleo"]


def test_an_escalation_neither_lowers_the_quorum_nor_lets_the_submitter_in():
    world = asking(TO_THE_BOSS | {"quorum": 2})
    world.pass_time(60)

    with pytest.raises(Forbidden, match="someone else"):
        decide(world, "alice", "boss")
    decide(world, "cleo", "boss")
    assert world.standing("a") == ASKED
    decide(world, "bob", "approver")

    assert world.standing("a") == ("runnable", None)


def test_a_plans_deputy_does_not_count_for_a_policys_rule():
    world = asking(TO_THE_BOSS, {"roles": ["finance"]})
    world.pass_time(60)

    decide(world, "cleo", "boss")
    assert world.standing("a") == ASKED
    decide(world, "dan", "finance")

    assert world.standing("a") == ("runnable", None)


def test_a_vote_that_was_cast_for_one_rule_counts_for_another_once_that_is_escalated():
    world = asking(TO_THE_BOSS, {"roles": ["boss"]})
    decide(world, "cleo", "boss")
    assert world.standing("a") == ASKED

    world.pass_time(60)

    assert world.call("a", done()).approvers == ["cleo"]


def test_a_replan_keeps_a_requests_age_and_a_changed_task_starts_anew():
    world = asking(TO_THE_BOSS)
    world.pass_time(30)
    world.replan()
    world.pass_time(30)
    assert world.state.tasks["a"].requests[0].deputies == [["boss"]]

    world.replan(task("a", "note", approval=TO_THE_BOSS, input_payload={"n": 1}))

    with pytest.raises(Forbidden):
        decide(world, "cleo", "boss")


def test_a_deputy_may_fill_a_form_in():
    world = World({"tasks": [form("a", approval=TO_THE_BOSS)]})
    world.pass_time(60)
    assert world.standing("a") == ("waiting_approval", "answer_required")

    decide(world, "cleo", "boss", operation=reviews.answer, saying={"amount": 3})

    assert world.state.tasks["a"].result == {"answer": {"amount": 3}, "principal": "cleo"}
