"""A loop makes one call for each round, and no round twice."""

import pytest

from synedrix.domain.errors import Refused
from synedrix.domain.governance import reviews
from tests.plans.support import cond, ref, task
from tests.rules.support import done, happenings, rounds
from tests.rules.world import World, failure


def loop(capability="note", output=None, **fields):
    return World({"tasks": [task("a", capability, **fields)], "output": output})


def test_each_round_reads_the_one_before_and_the_result_is_the_last():
    until = {"until": cond("a.result.next", "eq", None), "max_times": 3}
    world = loop(output=ref("a.items"), repeat=until, input_payload={"cursor": ref("a.result.next", default=0)})

    made = [world.call(f"a[{n}]", done({"next": cursor})) for n, cursor in enumerate([10, 20, None])]

    assert [work.input["cursor"] for work in made] == [0, 10, 20]
    assert (world.state.head.status, world.state.tasks["a"].result) == ("completed", {"next": None})
    assert [each["result"]["next"] for each in world.state.head.output] == [10, 20, None]


def test_rounds_with_the_same_input_have_their_own_keys_and_approvals():
    world, keys = loop("pay", repeat=rounds(3)), set()

    for name in ("a[0]", "a[1]", "a[2]"):
        assert world.standing(name) == ("waiting_approval", "approval_required")
        world.answer(name, reviews.vote, "approved", None)
        keys.add(world.call(name, done()).idempotency_key)

    assert (len(keys), len({request.binding for request in world.approvals.values()})) == (3, 3)


def test_a_loop_that_runs_out_fails_and_says_so():
    world = loop(repeat=rounds(3, max_times=2))

    world.call("a[0]", done())
    world.call("a[1]", done())

    assert (world.standing("a"), "a[2]" in world.state.tasks) == (("failed", "repeat_exhausted"), False)
    assert world.state.tasks["a"].reason_message.endswith("still false after max_times, 2 rounds")


def test_an_until_that_cannot_be_judged_ends_the_loop():
    world = loop(repeat={"until": cond("a.result.count", "gt", 5), "max_times": 3})

    world.call("a[0]", done({"count": "many"}))

    assert world.standing("a") == ("failed", "condition_error")


def test_every_ms_counts_from_the_end_of_a_round_and_nothing_follows_the_last():
    world = loop(repeat=rounds(2, every_ms=60_000))
    world.pass_time(500)
    world.call("a[0]", done())

    world.pass_time(59)
    assert ("a[1]" in world.state.tasks, world.state.stages()) == (False, ["waiting"])
    world.pass_time(1)
    world.call("a[1]", done())

    assert world.state.head.status == "completed"


def test_a_replan_between_rounds_keeps_the_time_of_the_next():
    world = loop(repeat=rounds(2, every_ms=60_000))
    world.call("a[0]", done())
    due_at = world.state.head.due_at
    world.pass_time(30)

    world.replan(task("a", "note", repeat=rounds(3, every_ms=60_000)))

    assert (world.state.head.due_at, "a[1]" in world.state.tasks) == (due_at, False)


def test_a_replan_retries_only_the_round_that_failed_under_its_key():
    world = loop(repeat=rounds(2))
    world.call("a[0]", done())
    first = world.call("a[1]", failure())
    assert world.standing("a") == ("failed", "executor_error")

    world.replan()

    assert world.call("a[1]", done()).idempotency_key == first.idempotency_key
    assert (world.state.head.status, len(happenings(world, "task.effect_intended"))) == ("completed", 3)


def test_a_replan_that_raises_max_times_goes_on_from_the_last_round():
    world = loop(repeat=rounds(2, max_times=1))
    world.call("a[0]", done())
    world.replan()
    assert world.standing("a") == ("failed", "repeat_exhausted")

    world.replan(task("a", "note", repeat=rounds(2, max_times=2)))

    assert [each.task_id for each in world.with_status("runnable")] == ["a[1]"]


@pytest.mark.parametrize("instead", [task("a", "note", repeat=rounds(2), input_payload={"n": 1}), task("b", "note")])
def test_a_loop_with_a_round_that_acted_cannot_be_changed_or_dropped(instead):
    world = loop(repeat=rounds(2))
    world.call("a[0]", done())

    with pytest.raises(Refused, match=r"a\[0\], it has succeeded"):
        world.replan(instead)
