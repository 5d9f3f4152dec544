"""Worker processes that are killed, frozen and stopped."""

import signal

from tests.engine.lab import attempts, of_type
from tests.plans.support import task
from tests.sharing.depot import Depot
from tests.tenants import endings, eventually


async def next_renewal(tenant):
    """Just after one, the worker is idle. Caught within a workflow task, it would cost Temporal's timeout of 10 s."""
    expiry = "SELECT max(lease_expires_at) FROM runtime.executions"
    before = await tenant.rows(expiry)

    async def renewed():
        return await tenant.rows(expiry) != before

    await eventually(renewed)


async def test_e3_the_only_slot_of_a_killed_worker_is_freed_and_never_has_two_holders(acme, stack_env, tmp_path):
    depot = Depot(acme.id, tmp_path)
    async with depot.operators_process(acme.stack, stack_env) as worker:
        first = await acme.alice.submit({"tasks": [task("first", "hold")]})
        await eventually(lambda: depot.journal)
        second = await acme.alice.submit({"tasks": [task("second", "hold")]})
        assert endings(second) == {"second": "pending:limit_reached"}
        await next_renewal(acme)
        worker.kill()
        await worker.wait()
    await acme.serve(depot.app)

    goals = [await acme.alice.wait(goal.goal_id) for goal in (first, second)]
    assert [goal.status for goal in goals] == ["completed", "completed"]
    assert sorted(depot.journal) == ["hold first 1", "hold first 2", "hold second 1"]
    held = sorted((run.started_at, run.completed_at) for goal in goals for run in goal.executions)
    moments = [moment for span in held for moment in span]
    assert moments == sorted(moments)


async def test_e5_a_worker_frozen_in_a_call_or_before_the_gate_changes_nothing_when_it_thaws(acme, stack_env, tmp_path):
    depot = Depot(acme.id, tmp_path)
    async with depot.operators_process(acme.stack, stack_env) as worker:
        goal = await acme.alice.submit({"tasks": [task("calling", "hold"), task("claimed", "send")]})
        await eventually(lambda: len(depot.journal) == 2)
        await next_renewal(acme)
        worker.send_signal(signal.SIGSTOP)
        await acme.serve(depot.app)
        before = await acme.alice.wait(goal.goal_id)

        depot.release()
        worker.send_signal(signal.SIGCONT)
        await acme.until(goal, lambda goal: goal.event_count > before.event_count)
        # It drains, so whatever it still meant to do is done when it has gone.
        worker.terminate()
        assert await worker.wait() == 0

    after = await acme.alice.goal(goal.goal_id)
    assert (after.status, after.task("calling").result) == ("completed", 2)
    assert (after.tasks, after.executions) == (before.tasks, before.executions)
    assert attempts(after, "calling") == attempts(after, "claimed") == ["failed", "completed"]
    assert [line for line in depot.journal if line.startswith("send")] == ["send 2"]
    events = await acme.events(goal)
    assert [event.event_type for event in events[before.event_count :]] == ["task.late_report_received"]
    assert len(of_type(events, "task.effect_intended")) == 1
    assert (await acme.admin.verify_audit(goal.goal_id)).valid


async def test_sigterm_lets_a_running_task_finish(acme, stack_env, tmp_path):
    depot = Depot(acme.id, tmp_path)
    async with depot.operators_process(acme.stack, stack_env) as worker:
        goal = await acme.alice.submit({"tasks": [task("slow", "hold")]})
        await eventually(lambda: depot.journal)
        worker.terminate()
        # A lease that is renewed after the signal shows that the worker has stayed for its task.
        await next_renewal(acme)
        depot.release()
        assert await worker.wait() == 0

    goal = await acme.alice.goal(goal.goal_id)
    assert (goal.status, attempts(goal, "slow")) == ("completed", ["completed"])
