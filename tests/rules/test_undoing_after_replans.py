"""What an undoing knows of a goal's earlier versions."""

from dataclasses import replace

import pytest

from synedrix.domain.errors import Forbidden
from synedrix.domain.plans.recipes import Recipe
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling import control, undoing, waking
from synedrix.domain.scheduling.work import Report, error
from tests.plans.support import executor, task
from tests.rules.support import OPEN, after, cancelled, done, inputs_by_wave, undoable
from tests.rules.world import BOB, CATALOG, World, failure


def group_that_failed():
    """With `manual`, so that its sub-goal has not undone itself. Gives the key of its call too."""
    world = after(task("first", "slow"), group("g", after=["first"]), did=[], compensate="manual")
    world.call("first", failure())
    return world, fail_group(world, "g")


def test_a_sub_goal_is_undone_though_a_replan_has_made_its_task_pending_again():
    world, key = group_that_failed()
    world.replan()
    assert (world.standing("g"), cancelled(world)) == (("pending", None), None)

    world.do(undoing.begin_by_hand, BOB)

    assert world.undoing.state.structure.written["undo-g"]["input_payload"]["call_key"] == key


def group(name, **fields):
    return {"task_id": name, "tasks": [undoable("inner")], **fields}


def fail_group(world, name):
    ended = Report(status="failure", errors=[error("sub_goal_failed", None)], context={"sub_goal_id": f"of-{name}"})
    return world.call(name, ended).idempotency_key


def undone_by_hand(world, who=BOB):
    """The waves of the undoing, with the key of its call for a sub-goal."""
    if not world.ended:
        cancelled(world)
    world.do(undoing.begin_by_hand, who)
    world.undoing.pass_time(0)
    return [{each.get("of") or each["call_key"] for each in inputs} for inputs in inputs_by_wave(world.undoing)]


@pytest.mark.parametrize("instead", [[], [{"task_id": "g", "tasks": [undoable("other")]}], [task("g", "slow")]])
def test_a_sub_goal_that_a_replan_drops_is_undone_before_what_it_depended_on(instead):
    between = task("between", "slow", requires=["a"])
    world = after(undoable("a"), between, group("g", after=["between"]), did="a", compensate="manual")
    world.call("between", failure())
    key = fail_group(world, "g")

    assert not [w for w in world.replan(undoable("a"), OPEN, *instead).warnings if w.code == "effects_not_undone"]

    # A new group is undone first.
    assert undone_by_hand(world)[-2:] == [{key}, {"a"}]


def test_dropped_sub_goals_keep_their_order_unless_a_later_version_turns_it_round():
    world = after(group("g"), group("h", after=["g"]), did=[], compensate="manual")
    first, second = fail_group(world, "g"), fail_group(world, "h")
    world.replan(OPEN)
    turned = after(group("g"), group("h", after=["g"]), did=[], compensate="manual")
    fail_group(turned, "g"), fail_group(turned, "h")
    turned.replan(OPEN, task("g", "slow", requires=["h"]), task("h", "slow"))

    assert (undone_by_hand(world), undone_by_hand(turned)) == ([{second}, {first}], [{first}, {second}])


def test_of_two_former_orders_the_later_counts():
    world = after(group("g"), group("h", after=["g"]), did=[], compensate="manual")
    first, second = fail_group(world, "g"), fail_group(world, "h")
    world.replan(OPEN, group("g", after=["h"]), group("h"))
    fail_group(world, "h"), fail_group(world, "g")
    world.replan(OPEN)

    assert undone_by_hand(world) == [{first}, {second}]


def test_the_sub_goals_that_one_task_had_are_undone_from_the_latest_to_the_first():
    world, keys = after(did=[], compensate="manual"), []
    for inner in "abc":
        world.replan(OPEN, {"task_id": "g", "tasks": [undoable(inner)]})
        keys.append({fail_group(world, "g")})
    world.replan(OPEN)

    assert undone_by_hand(world) == keys[::-1]


@pytest.mark.parametrize("first", [group("g"), undoable("g")])
def test_the_order_through_a_failed_task_is_kept_though_a_replan_takes_its_link_away(first):
    last = undoable("z", after=["between"])
    world = after(first, task("between", "slow", after=["g"]), last, did=[], compensate="manual")
    name = fail_group(world, "g") if "tasks" in first else world.call("g", done("g")) and "g"
    world.call("between", failure())
    world.call("z", done("z"))

    world.replan(OPEN, task("between", "slow"), last, *([] if "tasks" in first else [first]))

    assert undone_by_hand(world) == [{"z"}, {name}]


def test_a_task_that_is_given_another_recipe_has_another_sub_goal():
    recipes = [executor(n, type="workflow", recipe=Recipe(plan={"tasks": [undoable(n)]})) for n in ("one", "two")]
    plan = {"tasks": [task("sub", "one"), OPEN], "compensate": "manual"}
    world = World(plan, catalog=Catalog([*CATALOG.executors.values(), *recipes]))
    keys = [fail_group(world, "sub")]
    for recipe in ("one", "two", "two", "one"):
        world.replan(task("sub", recipe), OPEN)
        keys.append(fail_group(world, "sub"))

    assert keys == [one := keys[0], one, two := keys[2], two, one] and one != two
    assert undone_by_hand(world) == [{one}, {two}]


def test_a_replan_warns_if_it_drops_the_compensation_of_a_sub_goal_that_may_have_been_repaired():
    world = after(group("g", compensation={"required_capability": "note"}), did=[], compensate="manual")
    fail_group(world, "g")

    assert [warning.code for warning in world.replan(OPEN).warnings] == ["effects_not_undone"]


def test_a_sub_goal_that_is_tried_again_is_undone_once():
    world = after(whole := group("g", compensation=undoable("g")["compensation"]), did=[], compensate="manual")
    fail_group(world, "g")
    world.replan(whole, OPEN)
    world.call("g", done("whole"))

    assert undone_by_hand(world) == [{"whole"}]


def test_a_sub_goal_whose_worker_was_lost_is_undone_though_its_task_falls_back():
    order = executor("order", type="workflow", recipe=Recipe(plan={"tasks": [undoable("inner")]}))
    sub = task("sub", "order", fallback={"required_capability": "slow"})
    world = World({"tasks": [sub, OPEN], "compensate": "manual"}, catalog=Catalog([*CATALOG.executors.values(), order]))
    key = world.call("sub", failure()).idempotency_key
    world.call("sub", done())

    assert undone_by_hand(world) == [{key}]


def test_a_limited_key_cannot_undo_what_a_dropped_sub_goal_did_beyond_its_authority():
    world, key = group_that_failed()
    world.replan(OPEN)

    with pytest.raises(Forbidden, match='"note"'):
        undone_by_hand(world, replace(BOB, capabilities=("slow",)))
    assert undone_by_hand(world, replace(BOB, capabilities=("note",))) == [{key}]


def test_a_replan_warns_if_it_drops_the_compensation_of_a_sub_goal_that_may_have_completed():
    world = after(group("g", compensation={"required_capability": "note"}), did=[])
    world.call("g", Report(status="waiting", wait_seconds=60, context={"sub_goal_id": "g2"}))
    world.do(control.set_paused, True, "alice", "")
    world.do(waking.sub_goal_ended, "g", "g2")

    [warning] = world.replan(OPEN).warnings

    assert (warning.code, "only the compensations within" in warning.message) == ("effects_not_undone", True)
