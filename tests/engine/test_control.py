import asyncio
import threading

import pytest

from synedrix import Conflict, Context
from tests.engine.lab import attempts, of_type
from tests.plans.support import task
from tests.tenants import endings, eventually


async def test_e2_cancelling_starts_nothing_frees_the_slots_and_keeps_a_late_result_as_evidence(acme):
    started, stopped, late = [], [], threading.Event()

    @acme.app.function("polite")
    async def polite(ctx: Context):
        started.append(ctx)
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(ctx.task_id)

    @acme.app.tool("stubborn", side_effect_class="low")
    def stubborn(ctx: Context):
        started.append(ctx)
        late.wait(60)
        return {"sent": True}

    await acme.serve(worker_concurrency=3)
    plan = {"tasks": [task("stubborn", "stubborn"), task("tidy", "polite", after=["stubborn"])]}
    goal = await acme.alice.submit(plan)
    await eventually(lambda: started)
    plan["tasks"] += [task(name, "polite") for name in "abc"]
    await acme.alice.replan(goal.goal_id, plan, trigger="reviewer_request", reason="more work than slots")
    await eventually(lambda: len(started) == 3)

    await acme.alice.cancel(goal.goal_id)
    await eventually(lambda: len(stopped) == 2 and all(ctx.cancelled for ctx in started))
    again = await acme.alice.submit({"tasks": [task(name, "polite") for name in "xyz"]})
    await eventually(lambda: len(started) >= 6)
    await acme.alice.cancel(again.goal_id)
    assert [ctx.goal_id for ctx in started] == [goal.goal_id] * 3 + [again.goal_id] * 3

    late.set()
    [report] = await eventually(
        lambda: acme.rows("SELECT status, runtime.content(tenant_id, result) FROM runtime.late_reports")
    )
    assert tuple(report) == ("success", {"sent": True})
    goal = await acme.alice.goal(goal.goal_id)
    assert (goal.status, set(endings(goal).values())) == ("cancelled", {"cancelled:cancelled"})
    assert [execution.status for execution in goal.executions] == ["cancelled"] * 4
    assert (await acme.events(goal))[-1].event_type == "task.late_report_received"
    assert (await acme.admin.verify_audit(goal.goal_id)).problems == []


async def test_a_pause_lets_running_tasks_finish_and_starts_no_other_until_resumed(lab):
    paused = asyncio.Event()
    lab.scripts["first"] = lambda _: paused.wait()
    followers = [task("second", "work", requires=["first"]), task("third", "work.inline", requires=["first"])]
    goal = await lab.submit(task("first", "work"), *followers)
    await eventually(lambda: lab.calls)

    assert (await lab.alice.pause(goal.goal_id)).status == "suspended"
    paused.set()
    goal = await lab.until(goal, lambda goal: goal.task("first").status == "succeeded")
    assert endings(goal) == {"first": "succeeded", "second": "pending:paused", "third": "pending:paused"}
    assert len(lab.calls) == 1

    assert (await lab.alice.resume(goal.goal_id)).status != "suspended"
    assert (await lab.settled(goal)).status == "completed"
    assert len(lab.calls) == 3


async def test_an_approval_during_a_pause_outlasts_a_replan_and_runs_on_resumption(lab):
    goal = await lab.run(task("pay", "pay"))
    await lab.alice.pause(goal.goal_id)
    assert endings(await lab.approve(goal)) == {"pay": "pending:paused"}

    replanned = await lab.replan(goal, task("pay", "pay"), task("notify", "mail", requires=["pay"]))
    assert (replanned.paused, lab.calls) == (True, [])
    goal = await lab.settled(await lab.alice.resume(goal.goal_id))

    assert (goal.status, len(goal.approvals), len(lab.calls)) == ("completed", 1, 2)


async def test_repeating_a_pause_or_a_cancellation_changes_nothing_and_an_ended_goal_refuses_both(lab):
    goal = await lab.submit(task("wait", "core.wait", input_payload={"seconds": 3600}))
    await lab.until(goal, lambda goal: attempts(goal, "wait") == ["waiting"])
    for control in (lab.alice.pause, lab.alice.pause, lab.alice.cancel, lab.alice.cancel):
        goal = await control(goal.goal_id)

    events = await lab.events(goal)
    assert [len(of_type(events, name)) for name in ("goal.paused", "goal.cancelled")] == [1, 1]
    assert attempts(goal, "wait") == ["cancelled"]
    done = await lab.run(task("done"))
    for control, ended in ((lab.alice.resume, goal), (lab.alice.pause, done), (lab.alice.cancel, done)):
        with pytest.raises(Conflict, match="already ended"):
            await control(ended.goal_id)
