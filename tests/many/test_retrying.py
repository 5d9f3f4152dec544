"""Retrying a goal, and pausing one with its sub-goals."""

import asyncio

import pytest

from synedrix import Conflict, Refused, TaskError
from synedrix.services.scheduling import sub_goals
from tests.engine.lab import raising
from tests.plans.support import ref, task
from tests.processes.support import ended, receive, undoable
from tests.tenants import eventually

DOWN = raising(TaskError("down", "the service is down"))


def group(task_id, *tasks, **fields):
    return {"task_id": task_id, "tasks": tasks, **fields}


async def test_a_retry_runs_only_what_failed_at_any_depth(lab):
    def flaky(ctx):
        return DOWN(ctx) if len(lab.called("flaky")) == 1 else {}

    lab.scripts |= {"flaky": flaky, "own": DOWN}
    inner = group("inner", task("first", "mail"), task("flaky", "work", requires=["first"]))
    outer = group("outer", inner, for_each={"items": [1, 2], "max_items": 2, "concurrency": 1})
    goal = await lab.run(outer, task("own", "work"), task("last", "work", requires=["outer", "own"]))
    assert goal.status == "failed"
    del lab.scripts["own"]

    tried = await lab.alice.retry(goal.goal_id, dry_run=True)
    assert (tried.status, len(tried.sub_goals), len(lab.called("flaky"))) == ("failed", 2, 2)
    assert (await lab.alice.retry(goal.goal_id)).sub_goals == tried.sub_goals
    assert (await ended(lab, goal.goal_id)).status == "completed"
    assert [len(lab.called(name)) for name in ("first", "flaky", "own", "last")] == [2, 3, 2, 1]
    with pytest.raises(Conflict, match="a completed goal cannot be retried"):
        await lab.alice.retry(goal.goal_id)


async def test_an_undoing_is_retried_within_and_what_it_undoes_is_not(lab):
    lab.scripts |= {"boom": DOWN, "undo-book": DOWN}
    goal = await lab.run(group("trip", undoable("book"), task("boom", "work", requires=["book"])))
    undoing = await ended(lab, goal.compensation_goal_id)
    assert undoing.status == "failed"
    for name in (goal.goal_id, goal.task("trip").sub_goal_id):
        with pytest.raises(Conflict, match="is being undone by"):
            await lab.alice.retry(name)
    with pytest.raises(Conflict, match=r"it ran for .* so it cannot be replanned"):
        await lab.alice.replan(name, {"tasks": [task("more")]}, trigger="recoverable_failure", reason="why")

    del lab.scripts["undo-book"]
    assert len((await lab.alice.retry(undoing.goal_id)).sub_goals) == 1
    assert (await ended(lab, undoing.goal_id)).status == "completed"
    assert [len(lab.called(name)) for name in ("book", "undo-book")] == [1, 2]


async def test_a_retry_that_could_change_nothing_or_exceeds_the_key_is_refused(lab):
    goal = await lab.run(task("pay", "pay"), task("after", "work", requires=["pay"]))
    await lab.bob.reject(goal.approvals[0].approval_id)
    with pytest.raises(Conflict, match="no task has failed"):
        await lab.alice.retry(goal.goal_id)

    lab.scripts["boom"] = DOWN
    goal = await lab.run(group("inner", task("boom", "work")), task("own", "core.fail"))
    with pytest.raises(Refused, match="may not use"):
        await (await lab.client("narrow", "submitter", capabilities=["work"])).retry(goal.goal_id)
    assert (await lab.alice.goal(goal.task("inner").sub_goal_id)).graph.graph_version == 1


async def paused(lab):
    return [goal.paused for goal in reversed((await lab.alice.goals()).items)]


async def test_a_pause_reaches_sub_goals_if_asked_and_a_resumption_those_that_it_reached(lab):
    async def deepest_waits():
        found = (await lab.alice.goals()).items
        return len(found) == 3 and found[0].goal_id

    goal = await lab.submit(group("outer", group("inner", receive("paid"), task("ship", "work", requires=["paid"]))))
    deepest = await eventually(deepest_waits)
    await lab.alice.pause(goal.goal_id)
    assert await paused(lab) == [True, False, False]
    await lab.alice.pause(goal.goal_id, sub_goals=True)
    assert await paused(lab) == [True, True, True]
    await lab.alice.resume(goal.goal_id)
    assert await paused(lab) == [False, False, False]

    await lab.alice.pause(deepest)
    await lab.alice.pause(goal.goal_id, sub_goals=True)
    await lab.alice.send("paid", "7")
    await lab.alice.resume(goal.goal_id)
    assert (await paused(lab), lab.called("ship")) == ([False, False, True], [])
    await lab.alice.resume(goal.goal_id, sub_goals=True)
    assert (await ended(lab, goal.goal_id)).status == "completed"


async def test_a_sub_goal_that_is_being_begun_does_not_slip_past_a_pause(lab, monkeypatch):
    arrived, go, left, start = asyncio.Event(), asyncio.Event(), asyncio.Event(), sub_goals.submit.accept

    async def slowly(*arguments):
        arrived.set()
        await go.wait()
        try:
            return await start(*arguments)
        finally:
            left.set()

    monkeypatch.setattr(sub_goals.submit, "accept", slowly)
    inner = group("inner", task("ship", "work"), input_payload={"n": ref("first.result")})
    goal = await lab.submit(task("first", "work"), inner)
    await arrived.wait()
    await lab.alice.pause(goal.goal_id, sub_goals=True)
    go.set()
    await left.wait()
    assert (await paused(lab), lab.called("ship")) == ([True], [])

    await lab.alice.resume(goal.goal_id)
    assert ((await ended(lab, goal.goal_id)).status, len(lab.called("ship"))) == ("completed", 1)
