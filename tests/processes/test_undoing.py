"""Undoing, through the API."""

import asyncio

import pytest

from synedrix import Conflict, Forbidden, TaskError
from tests.engine.lab import raising
from tests.plans.support import ref, task
from tests.processes.support import ended, receive, undoable, until
from tests.tenants import endings, eventually


def fails(*after):
    return task("last", "core.fail", requires=after)


def undone(lab):
    return [call.input["of"]["name"] for call in lab.calls if "of" in call.input]


async def test_items_rounds_and_groups_are_undone_once_in_reverse_order(lab):
    named = {"name": ref("item")}
    goal = await lab.run(
        undoable("first"),
        task("nothing", requires=["first"]),
        undoable("list", input_payload=named, for_each={"items": ["x"], "max_items": 1}, requires=["nothing"]),
        undoable("loop", input_payload=named, repeat=until("item", 1, 5), requires=["list"]),
        {"task_id": "group", "tasks": [undoable("inner")], "requires": ["loop"]},
        {"task_id": "broken", "tasks": [undoable("half"), fails("half")], "requires": ["group"]},
        undoable("never", requires=["broken"]),
    )

    second = await ended(lab, goal.compensation_goal_id)

    assert (goal.status, second.status, second.compensates) == ("failed", "completed", goal.goal_id)
    assert undone(lab) == ["half", "inner", 1, 0, "x", "first"]
    with pytest.raises(Conflict, match="being undone"):
        await lab.replan(goal, undoable("first"))


async def test_a_groups_own_compensation_takes_the_place_of_those_within(lab):
    undo = {"required_capability": "mail", "input_payload": {"of": ref("group.result")}}
    group = {"task_id": "group", "tasks": [undoable("inner")], "output": {"name": "whole"}, "compensation": undo}

    await ended(lab, (await lab.run(group, fails("group"))).compensation_goal_id)

    assert undone(lab) == ["whole"]


async def test_a_cancelled_group_is_undone_from_within_before_what_came_first(lab):
    undo = {"required_capability": "mail", "input_payload": {"of": {"name": "whole"}}}
    inner = [undoable("inner"), receive("paid", requires=["inner"])]
    goal = await lab.submit(
        undoable("first"), {"task_id": "g", "tasks": inner, "compensation": undo, "requires": ["first"]}
    )
    await eventually(lambda: lab.rows("SELECT FROM runtime.receivers WHERE business_instance_id = $1", lab.instance))

    second = await ended(lab, (await lab.alice.cancel(goal.goal_id)).compensation_goal_id)

    assert (second.status, undone(lab)) == ("completed", ["inner", "first"])


@pytest.mark.parametrize(("error", "expected"), [(None, ["slow", "first"]), (TaskError("no", "no"), ["first"])])
async def test_an_effect_in_flight_is_waited_for_and_undone_only_if_it_happened(lab, error, expected):
    release = []

    @lab.script
    async def slow(ctx):
        while not (release and ctx.cancelled):
            await asyncio.sleep(0.02)
        if error:
            raise error
        return {"name": "slow"}

    goal = await lab.submit(undoable("first"), undoable("slow", requires=["first"]))
    await eventually(lambda: lab.called("slow"))
    second = await lab.alice.goal((await lab.alice.cancel(goal.goal_id)).compensation_goal_id)
    await lab.until(second, lambda view: view.task("settle-slow").status == "running")
    assert undone(lab) == []
    release.append(True)

    second = await ended(lab, second.goal_id)

    assert (second.status, second.approvals, undone(lab)) == ("completed", [], expected)


@pytest.mark.parametrize(("result", "expected"), [({"name": "found"}, ["found"]), (None, [])])
async def test_an_effect_of_unknown_outcome_is_put_to_a_person_first(lab, result, expected):
    lab.scripts["unknown"] = raising(OSError())
    goal = await lab.run(undoable("unknown"))
    second = await lab.alice.goal((await lab.alice.cancel(goal.goal_id)).compensation_goal_id)

    request = await lab.request(second)
    assert (request.kind, request.input["input"], undone(lab)) == ("outcome_unknown", {"name": "unknown"}, [])
    await lab.bob.resolve(request.approval_id, happened=bool(result), result=result)

    assert ((await ended(lab, second.goal_id)).status, undone(lab)) == ("completed", expected)


async def test_an_undoing_that_fails_is_replanned_with_nothing_done_twice(lab):
    lab.scripts["undo-b"] = raising(TaskError("down", "down"))
    goal = await lab.run(undoable("a"), undoable("b", requires=["a"]), undoable("c", requires=["b"]), fails("c"))
    second = await ended(lab, goal.compensation_goal_id)
    assert endings(second) == {
        "undo-c": "succeeded",
        "undo-b": "failed:executor_error",
        "undo-a": "blocked:upstream_failed",
    }
    assert second.compensation_goal_id is None

    del lab.scripts["undo-b"]
    await lab.alice.replan(
        second.goal_id, await lab.alice.plan(second.goal_id), trigger="recoverable_failure", reason="up"
    )

    assert ((await lab.settled(second)).status, undone(lab)) == ("completed", ["c", "b", "b", "a"])


async def test_by_hand_it_needs_an_ended_goal_the_authority_and_another_approver(lab):
    goal = await lab.submit(undoable("a", undo={"required_capability": "pay"}), receive("paid", requires=["a"]))
    with pytest.raises(Conflict, match="has not ended"):
        await lab.alice.compensate(goal.goal_id)
    await lab.alice.send("paid", "7")
    assert (await lab.settled(goal)).compensation_goal_id is None
    with pytest.raises(Forbidden, match='"pay"'):
        await (await lab.client("mailer", "submitter", capabilities=["mail"])).compensate(goal.goal_id)

    second, again = await asyncio.gather(lab.admin.compensate(goal.goal_id), lab.admin.compensate(goal.goal_id))

    with pytest.raises(Forbidden, match="someone else"):
        await lab.admin.approve((await lab.request(second)).approval_id)
    assert (again.goal_id, (await lab.approve(second)).status, undone(lab)) == (second.goal_id, "completed", ["a"])
    with pytest.raises(Conflict, match="nothing to undo"):
        await lab.alice.compensate((await lab.run(task("a"))).goal_id)


async def test_with_manual_a_goal_and_its_groups_stay_open_to_repair(lab):
    goal = await lab.run({"task_id": "g", "tasks": [undoable("inner"), fails("inner")]}, compensate="manual")
    inner = await lab.alice.goal(goal.task("g").sub_goal_id)
    assert (goal.status, goal.compensation_goal_id, inner.compensation_goal_id) == ("failed", None, None)

    await ended(lab, (await lab.alice.compensate(goal.goal_id)).goal_id)

    assert undone(lab) == ["inner"]


async def test_a_group_that_a_replan_has_dropped_is_undone_with_its_parent(lab):
    group = {"task_id": "g", "tasks": [undoable("inner"), fails("inner")], "requires": ["first"]}
    goal = await lab.run(undoable("first"), group, compensate="manual")
    await lab.replan(goal, undoable("first"), undoable("instead", requires=["first"]))
    assert ((await lab.settled(goal)).status, undone(lab)) == ("completed", [])

    second = await ended(lab, (await lab.alice.compensate(goal.goal_id)).goal_id)

    assert (second.status, sorted(undone(lab)[:2]), undone(lab)[2:]) == ("completed", ["inner", "instead"], ["first"])


async def test_a_compensation_that_lacks_its_input_fails_alone_and_says_why(lab):
    lacking = undoable("b", undo={"input_payload": {"of": ref("b.result.id")}})

    second = await ended(lab, (await lab.run(undoable("a"), lacking, fails("a", "b"))).compensation_goal_id)

    assert (second.status, undone(lab)) == ("failed", ["a"])
    assert "b.result.id has no value" in second.task("undo-b").reason.message


async def test_whoever_asks_for_it_cannot_approve_within_a_group_either(lab):
    goal = await lab.run({"task_id": "g", "tasks": [undoable("a", undo={"required_capability": "pay"})]})

    await lab.admin.compensate(goal.goal_id)

    [request] = await eventually(lab.bob.approvals)
    with pytest.raises(Forbidden, match="someone else"):
        await lab.admin.approve(request.approval_id)


async def test_a_sub_goal_is_not_undone_by_hand_if_a_compensation_above_covers_it(lab):
    inner = {"task_id": "inner", "tasks": [undoable("a")]}
    goal = await lab.run({"task_id": "g", "tasks": [inner], "compensation": {"required_capability": "mail"}}, inner)
    group = await lab.alice.goal(goal.task("g").sub_goal_id)

    for covered in (group.goal_id, group.task("inner").sub_goal_id):
        with pytest.raises(Conflict, match='compensation of "g"'):
            await lab.alice.compensate(covered)
    await ended(lab, (await lab.alice.compensate(goal.task("inner").sub_goal_id)).goal_id)

    assert undone(lab) == ["a"]
