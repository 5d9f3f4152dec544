"""What `why` says of each wait in a process, and what it tells people to do."""

import pytest

from synedrix.domain.governance import reviews
from synedrix.domain.scheduling import control
from synedrix.domain.scheduling.undoing import effects
from tests.plans.support import task
from tests.rules.support import AMOUNT, done, form, receive, rounds, timer, undoable
from tests.rules.world import World


def world_of(*tasks):
    return World({"tasks": list(tasks)})


def said(world, name="a"):
    why = world.why(name)
    assert not why.runnable
    return why.summary, why.remedy


def test_a_receiver_names_its_message_and_its_deadline_and_quotes_its_key():
    world = world_of(task("a", "core.receive", input_payload={"name": "paid", "key": "no. 7"}, timeout_ms=60_000))

    assert said(world) == (
        "it waits for the message paid 'no. 7', until 2030-01-01 00:01:00 UTC",
        "synedrix send paid 'no. 7' --payload JSON",
    )


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        (AMOUNT, '"amount" is a required property'),
        ({"additionalProperties": False, "properties": {"lines": {}}}, 'payload.card: "card" is not a declared key'),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "not a valid null or string"),
        ({"properties": {"card": False}}, "payload.card"),
        ({"allOf": [{"$ref": "#"}], "type": "string"}, "string"),
    ],
)
def test_a_receiver_says_how_a_message_broke_its_schema_and_shows_no_value(schema, fault):
    world = world_of(receive("a", schema))

    assert not world.deliver("a", {"card": "4111", "lines": ["4111"]})

    summary, _ = said(world)
    assert 'passed over 1, and the message "m1"' in summary and fault in summary and "4111" not in summary


def test_a_form_gives_its_question_and_the_command_that_answers_it():
    world = world_of(form("a"))

    assert said(world) == ("How much?", f"synedrix answer {next(iter(world.approvals))} ANSWER")


@pytest.mark.parametrize("written", [receive("a", timeout_ms=1000), form("a", timeout_ms=1000)])
def test_a_wait_that_timed_out_says_after_how_long(written):
    world = world_of(written)

    world.pass_time(1)

    assert said(world)[0] == "it has ended as failed: it was still waiting after 1,000 ms"


def test_a_request_counts_its_deputies_once_they_may_decide():
    world = world_of(task("a", "note", approval={"quorum": 2, "escalate": [{"after_ms": 1000, "roles": ["boss"]}]}))
    world.answer("a", reviews.vote, "approved", None)
    assert said(world)[0].endswith("(votes: 1 of 2 from approver)")

    world.pass_time(1)

    assert said(world)[0].endswith("(votes: 1 of 2 from approver or boss)")


def test_a_loser_names_the_winner():
    world = world_of(receive("a", race="r"), timer("late", 1, race="r"))

    world.pass_time(1)

    assert said(world) == ('"late" came first', "Nothing is wrong: another task won the race.")


def test_a_loop_names_its_round_or_the_time_of_the_next_and_at_last_its_cure():
    world = world_of(task("a", "slow", repeat=rounds(3, max_times=2, every_ms=60_000)))
    assert said(world) == ("it is in round 1 of at most 2", "synedrix why g1 'a[0]'")
    world.call("a[0]", done())
    assert said(world)[0] == "it is waiting until 2030-01-01 00:01:00 UTC"
    world.pass_time(60)

    world.call("a[1]", done())

    assert "raise max_times: synedrix replan g1" in said(world)[1]


def test_an_undoing_says_whom_it_waits_for_and_the_first_goal_points_to_it():
    world = world_of(undoable("a"))
    key = world.begin("a")[1].idempotency_key
    world.do(control.cancel, "alice", "")
    second = world.undoing
    second.pass_time(0)
    assert said(world)[1].endswith(f"synedrix status {second.state.goal.goal_id}")
    assert said(second, "undo-a")[0] == 'it waits for "settle-a" (running)'
    assert said(second, "settle-a")[0] == "it waits for a worker to report how the effect ended"

    second.do(effects.settle, {key: [effects.Try(True, None, False, None, None)]})

    summary, remedy = said(second, "settle-a")
    assert summary.startswith("the effect of note in a may have happened")
    assert f"synedrix resolve {next(iter(second.approvals))}" in remedy
