"""The plan of the goal that undoes another, and how that goal runs."""

from dataclasses import replace
from datetime import timedelta

import pytest

from synedrix.domain.errors import Forbidden
from synedrix.domain.governance import reviews
from synedrix.domain.governance.policy import read_policy
from synedrix.domain.plans.recipes import Recipe
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling import undoing
from synedrix.domain.scheduling.undoing import effects
from synedrix.domain.scheduling.work import Report, error
from tests.plans.support import LIMITS, executor, ref, task
from tests.rules.support import after, cancelled, done, inputs_by_wave, rounds, undoable
from tests.rules.world import BOB, CATALOG, World, failure


def waves(second):
    """What is undone side by side, and in which order."""
    found = [sorted(filter(None, (each.get("of") for each in inputs))) for inputs in inputs_by_wave(second)]
    return list(filter(None, found))


def test_the_order_is_reversed_also_through_tasks_with_nothing_to_undo():
    tasks = [undoable("a"), task("gap", "slow", requires=["a"]), undoable("aside")]
    tasks += [undoable("b", requires=["gap"]), undoable("c", after=["gap"]), undoable("d", requires=["b", "c"])]

    second = cancelled(after(*tasks, did=["a", "gap", "aside", "b", "c", "d"]))

    assert (waves(second), second.state.head.status) == ([["aside", "d"], ["b", "c"], ["a"]], "completed")


def test_rounds_are_undone_last_first_and_items_side_by_side():
    each = undoable("each", for_each={"items": [1, 2, 3], "max_items": 3}, requires=["loop"])
    world = after(undoable("loop", repeat=rounds(2)), each, did=["loop[0]", "loop[1]", "each[0]", "each[2]"])

    assert waves(cancelled(world)) == [["each[0]", "each[2]"], ["loop[1]"], ["loop[0]"]]


def test_many_compensations_are_joined_so_that_the_edges_stay_few():
    def each(name, **more):
        return undoable(name, for_each={"items": [0] * 25, "max_items": 25}, **more)

    first, last = ([f"{name}[{n}]" for n in range(25)] for name in "ab")
    second = cancelled(after(each("a"), each("b", requires=["a"]), did=first + last))

    assert (len(second.state.structure.links), waves(second)) == (75, [sorted(last), sorted(first)])


def test_what_failed_cleanly_or_never_ran_is_left_alone():
    world = after(undoable("failed"), undoable("never", requires=["failed"]), undoable("queued"), did=[])
    world.call("failed", failure())

    assert (cancelled(world), world.state.head.compensation_goal_id) == (None, None)


def test_a_compensation_that_fails_holds_back_what_came_before_until_it_is_retried():
    second = cancelled(after(undoable("a"), undoable("b", requires=["a"]), undoable("c"), did="abc"))
    second.call("undo-b", failure())
    assert (waves(second), second.state.head.status, second.undoing) == ([["c"]], "failed", None)

    second.replan()

    assert (waves(second), second.state.head.status) == ([["b"], ["a"]], "completed")


def test_a_compensation_that_finds_nothing_to_do_holds_nothing_back():
    second = cancelled(after(undoable("a"), undoable("b", requires=["a"]), did="ab"))

    second.call(
        "undo-b", Report(status="skipped", errors=[error("skipped", "it was refunded by hand")], no_effect=True)
    )

    assert waves(second) == [["a"]]


def test_an_undoing_can_be_retried_though_policy_demands_a_step_that_it_has_not_come_to():
    world = after(undoable("a"), undoable("b", requires=["a"]), did="ab")
    rule = {"rule_id": "r", "capability": "note", "require_step": {"required_capability": "screen"}}
    second = cancelled(world)
    second.call("undo-b", failure())
    world.enact([read_policy({"policy_id": "p", "rules": [rule]}, LIMITS)])

    second.replan()

    assert [each.task_id for each in second.with_status("runnable")] == ["undo-b-r"]
    assert waves(second) == [["b"], ["a"]]


def in_flight():
    world = after(undoable("a"), undoable("b", requires=["a"]), did="a")
    return world.begin("b")[1].idempotency_key, cancelled(world)


@pytest.mark.parametrize(("happened", "expected"), [(True, [["late"], ["a"]]), (False, [["a"]])])
def test_an_effect_in_flight_is_waited_for_with_all_that_came_before(happened, expected):
    key, second = in_flight()
    assert not second.do(effects.settle, {key: [effects.Try(False, None, False, None, second.now)]})
    assert waves(second) == []

    second.do(effects.settle, {key: [effects.Try(True, happened, happened, "late", None)]})

    assert (waves(second), second.approvals, second.state.head.status) == (expected, {}, "completed")


@pytest.mark.parametrize(("result", "expected"), [("found", [["found"], ["a"]]), (None, [["a"]])])
def test_a_person_is_asked_about_an_effect_that_no_worker_reports_in_time(result, expected):
    key, second = in_flight()
    second.do(effects.settle, {key: [effects.Try(False, None, False, None, second.now - timedelta(hours=1))]})

    second.answer("settle-b", reviews.resolve, bool(result), result, None)

    assert waves(second) == expected


def test_a_result_that_looks_like_a_reference_stays_data():
    world = after(undoable("a"), did=[])
    world.call("a", done(result := {"$from": "goal.submitter"}))

    assert cancelled(world).call("undo-a", done()).input == {"of": result}


def test_a_compensation_that_lacks_its_input_fails_and_says_why():
    lacking = {"required_capability": "note", "input_payload": {"of": ref("a.result.id")}}

    failing = cancelled(after(undoable("a", compensation=lacking), did="a")).state.tasks["undo-a"]

    assert "a.result.id has no value" in failing.input["message"]


@pytest.mark.parametrize(("recipe", "why"), [("order", '"note"'), (ref("which.result"), "not named in the plan")])
def test_a_limited_key_cannot_undo_what_a_recipe_did_beyond_its_authority(recipe, why):
    order = executor("order", type="workflow", recipe=Recipe(plan={"tasks": [undoable("inner")]}))
    plan = {"tasks": [task("which", "slow"), task("sub", "core.goal", input_payload={"recipe": recipe, "input": {}})]}
    world = World(plan, catalog=Catalog([*CATALOG.executors.values(), order]))
    world.call("which", done("order"))
    world.call("sub", done())

    with pytest.raises(Forbidden, match=why):
        world.do(undoing.begin_by_hand, replace(BOB, capabilities=("order",)))
    assert world.do(undoing.begin_by_hand, replace(BOB, capabilities=("order", "note") if recipe == "order" else None))


def test_a_goal_whose_call_in_flight_has_the_deepest_input_allowed_can_be_cancelled_and_its_undoing_retried():
    deepest = {}
    for _ in range(LIMITS.max_value_depth - 1):
        deepest = {"in": deepest}
    world = after(undoable("a", input_payload=deepest), did=[])
    world.begin("a")

    second = cancelled(world)
    second.replan()

    assert (second.standing("settle-a"), second.state.tasks["settle-a"].input["input"]) == (("running", None), deepest)
