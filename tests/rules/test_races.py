"""Of the tasks in a race exactly one wins, whatever comes first and whenever that is noticed."""

from datetime import timedelta
from itertools import permutations

import pytest

from synedrix.domain.governance import reviews
from synedrix.domain.scheduling import attempts, control
from tests.plans.support import task
from tests.rules.support import AMOUNT, done, form, receive, rounds, timer
from tests.rules.world import World

WON, LOST = ("succeeded", None), ("skipped", "race_lost")


def race(*rivals, others=()):
    return World({"tasks": [*(rival | {"race": "first"} for rival in rivals), *others]})


@pytest.mark.parametrize("order", list(permutations(["message", "repeat", "time is up", "tick"])), ids=", ".join)
def test_a_message_wins_only_if_it_comes_before_the_time_is_up(order):
    world = race(receive("paid"), timer("late", 60))

    for event in order:
        if event == "time is up":
            world.now += timedelta(seconds=60)
        elif event == "tick":
            world.pass_time(0)
        else:
            world.deliver("paid")
    world.pass_time(0)

    in_time = min(order.index("message"), order.index("repeat")) < order.index("time is up")
    assert [world.standing("paid"), world.standing("late")] == ([WON, LOST] if in_time else [LOST, WON])
    assert (len(world.taken), world.receivers, world.state.head.status) == (in_time, {}, "completed")


def test_a_pause_keeps_a_timer_from_winning():
    world = race(receive("paid"), timer("late", 60))
    world.do(control.set_paused, True, "alice", "")
    world.pass_time(3600)

    assert (world.deliver("paid"), world.standing("late")) == (True, LOST)


def test_of_timers_that_are_all_overdue_the_earliest_wins():
    world = race(timer("a", 30), timer("b", 10), timer("c", 20))

    world.pass_time(3600)

    assert [world.standing(name) for name in "abc"] == [LOST, WON, LOST]


@pytest.mark.parametrize("rival", [receive("a", timeout_ms=20_000), form("a", approval={"expires_in_ms": 20_000})])
def test_after_an_outage_a_timer_beats_a_rivals_later_deadline(rival):
    world = race(rival, timer("late", 10))

    world.pass_time(3600)

    assert (world.standing("a"), world.state.head.status) == (LOST, "completed")


def test_a_rival_that_fails_or_gets_a_bad_message_leaves_the_race_open():
    world = race(receive("quick", timeout_ms=1000, optional=True), receive("picky", AMOUNT), form("asked"))

    world.pass_time(2)
    assert not world.deliver("picky", {})
    world.answer("asked", reviews.answer, {"amount": 1}, None)

    assert [world.standing(name) for name in ("quick", "picky", "asked")] == [("failed", "timeout"), LOST, WON]


def test_a_losers_request_is_withdrawn_and_its_worker_is_not_heard():
    world = race(receive("paid"), form("asked"), task("look", "slow"))
    lease, _ = world.begin("look")

    world.deliver("paid")

    assert [request.status for request in world.approvals.values()] == ["withdrawn"]
    assert not world.do(attempts.finish, lease, done())
    assert [world.standing("asked"), world.standing("look")] == [LOST, LOST]


def test_what_follows_a_loser_is_skipped_and_a_join_goes_on():
    after = [task("chase", "slow", requires=["late"]), task("close", "slow", requires_any=["paid", "late"])]
    world = race(receive("paid"), timer("late", 60), others=after)

    world.deliver("paid")

    assert [world.standing("chase"), world.standing("close")] == [("skipped", "upstream_skipped"), ("runnable", None)]


def test_a_loop_wins_with_its_last_round_and_not_before():
    world = race(receive("bids", repeat=rounds(2)), timer("late", 60))

    world.deliver("bids[0]", 1, "m1")
    assert world.standing("late") == ("running", None)
    world.deliver("bids[1]", 2, "m2")

    assert [world.standing("bids"), world.standing("late")] == [WON, LOST]


def test_a_replan_does_not_bring_a_loser_back():
    rivals = timer("late", 1), receive("bids", repeat=rounds(2)), receive("next", requires=["open"])
    world = race(*rivals, others=[task("open", "slow")])
    world.deliver("bids[0]")
    world.pass_time(1)

    world.replan(*world.state.structure.plan()["tasks"], receive("added", race="first"))

    assert [world.standing(name) for name in ("bids", "bids[1]", "next", "added")] == [LOST] * 4
    assert not world.deliver("bids[1]", None, "m2")
