"""Limits, priority and turns, with two workers."""

import asyncio
import re
from collections import Counter

import pytest
from temporalio.client import Client as Temporal

from synedrix import App, Context
from synedrix.processes import background, repeat
from synedrix.services.runtime import open_runtime
from synedrix.services.scheduling.quotas import tenant_share
from tests.engine.histories import described, handle_of
from tests.plans.support import task
from tests.sharing.floor import fan
from tests.tenants import endings, eventually

LIMITED = "pending:limit_reached"


async def completed(tenant, *goals):
    ended = [await tenant.alice.wait(goal.goal_id) for goal in goals]
    assert [goal.status for goal in ended] == ["completed"] * len(goals)
    return ended


async def test_an_executors_limit_holds_across_workers_goals_and_tenants(floor, acme, new_tenant):
    other = await new_tenant()
    goals = [(tenant, await tenant.alice.submit(fan("floor.two", 4))) for tenant in (acme, other, acme)]
    await eventually(lambda: floor.running == 2)
    why = await other.alice.why(goals[1][1].goal_id, "t0")
    assert (why.reason.code, why.summary) == ("limit_reached", '"floor.two" is limited to 2 at a time')

    floor.open.set()
    for tenant, goal in goals:
        await completed(tenant, goal)
    assert (floor.peak, len(floor.calls)) == (2, 12)


async def test_a_tenants_limit_holds_across_its_goals_and_binds_nobody_else(floor, acme, new_tenant):
    await tenant_share(acme.db, acme.id, concurrency=3)
    goals = [await acme.alice.submit(fan("floor.free", 4)) for _ in range(3)]
    await eventually(lambda: floor.running == 3)
    assert (await acme.alice.why(goals[2].goal_id, "t0")).summary == "the tenant is limited to 3 at a time"
    assert (await acme.alice.run(fan("core.echo"))).status == "completed"
    other = await new_tenant()
    assert (
        await other.alice.run({"tasks": [task("a", "core.sleep", input_payload={"seconds": 0})]})
    ).status == "completed"

    floor.open.set()
    await completed(acme, *goals)
    assert (floor.peak, len(floor.calls)) == (3, 12)


async def test_the_line_for_a_shared_executor_goes_round_the_tenants(floor, acme, new_tenant):
    tenants = [acme, await new_tenant(), await new_tenant()]
    # Neither more goals nor a better priority gives the first tenant more turns.
    goals = [(acme, await acme.alice.submit(fan("floor.one", priority=1))) for _ in range(3)]
    goals += [(tenant, await tenant.alice.submit(fan("floor.one", 3))) for tenant in tenants[1:]]

    floor.open.set()
    for tenant, goal in goals:
        await completed(tenant, goal)
    order = [call.tenant_id for call in floor.calls]
    assert (order, len(set(order))) == (order[:3] * 3, 3)


async def test_a_tenants_goals_go_by_priority_and_then_by_time_in_line(floor, acme):
    await tenant_share(acme.db, acme.id, concurrency=1, top_priority=2)
    goals = [await acme.alice.submit(fan("floor.free", priority=priority)) for priority in (5, 4, 3, 2, 1)]

    floor.open.set()
    await completed(acme, *goals)
    # The first had the slot already, and the last asked for more than the tenant's best.
    assert [call.goal_id for call in floor.calls] == [goals[number].goal_id for number in (0, 3, 4, 2, 1)]


async def test_temporal_is_given_the_tenant_as_fairness_key_and_the_goals_priority(floor, acme):
    floor.open.set()
    goal = await acme.alice.run(fan("floor.free", priority=2))
    async with open_runtime(acme.settings) as rt:
        history = await handle_of(await rt.transport.client(), goal, floor.app).fetch_history()
    priority = history.events[0].workflow_execution_started_event_attributes.priority
    assert (priority.fairness_key, priority.priority_key) == (acme.id, 2)


async def test_goals_in_line_for_two_limits_all_get_through(floor, acme):
    await tenant_share(acme.db, acme.id, concurrency=2)
    at_the_executor = [await acme.alice.submit(fan("floor.one")) for _ in range(6)]
    filler = await acme.alice.submit(fan("floor.free"))
    at_the_tenant = [await acme.alice.submit(fan("floor.one")) for _ in range(6)]

    await acme.alice.cancel(at_the_executor[0].goal_id)
    # The first in the executor's line has been through the tenant's, and is not sent to the back of it.
    await eventually(lambda: at_the_executor[1].goal_id in [call.goal_id for call in floor.calls])
    floor.open.set()
    await completed(acme, *at_the_executor[1:], filler, *at_the_tenant)


async def test_a_cancelled_goal_frees_its_slot_and_its_place_in_line(floor, acme):
    running, next_up, last = [await acme.alice.submit(fan("floor.one")) for _ in range(3)]
    await eventually(lambda: floor.running)

    for goal in (next_up, running):
        await acme.alice.cancel(goal.goal_id)
    await eventually(lambda: len(floor.calls) == 2)
    floor.open.set()
    await completed(acme, last)
    assert [call.goal_id for call in floor.calls] == [running.goal_id, last.goal_id]
    assert await acme.rows("SELECT FROM platform.slots WHERE tenant_id = $1", acme.id) == []


async def test_a_paused_goal_frees_the_slot_of_a_task_that_has_not_started(floor, acme):
    acme.app.function("unserved")(lambda: None)
    async with acme.worker():
        await tenant_share(acme.db, acme.id, concurrency=1)
    queued, behind = await acme.alice.submit(fan("unserved", 2)), await acme.alice.submit(fan("floor.free"))
    assert (endings(queued), endings(behind)) == ({"t0": "runnable", "t1": LIMITED}, {"t0": LIMITED})

    floor.open.set()
    await acme.alice.pause(queued.goal_id)
    assert await acme.rows("SELECT FROM platform.slots WHERE goal_id = $1", queued.goal_id) == []
    await completed(acme, behind)


@pytest.mark.parametrize(
    "waits", [{"input_payload": {"wait": True}}, {"approval_mode": "hitl"}], ids=["time", "person"]
)
async def test_a_task_that_waits_holds_no_slot(floor, acme, waits):
    floor.open.set()
    waiting = await acme.alice.submit({"tasks": [task("waits", "floor.one", **waits)]})

    await completed(acme, await acme.alice.submit(fan("floor.one")))
    assert (await acme.alice.goal(waiting.goal_id)).task("waits").status in ("running", "waiting_approval")


async def test_lifting_a_limit_lets_the_whole_line_go(floor, acme):
    await tenant_share(acme.db, acme.id, concurrency=1)
    goals = [await acme.alice.submit(fan("floor.free")) for _ in range(4)]
    due = "SELECT min(due_at) FROM platform.due_work WHERE kind = 'goal' AND subject = ANY ($1)"
    [(own_check,)] = await acme.rows(due, [goal.goal_id for goal in goals[2:]])

    await tenant_share(acme.db, acme.id, concurrency=None)
    await eventually(lambda: floor.running == 4)
    floor.open.set()
    # Those far down the line were told, and did not wait for their own rare look.
    assert all(goal.executions[0].started_at < own_check for goal in await completed(acme, *goals))


@pytest.mark.parametrize("flushing", [False, True], ids=["redis_kept", "redis_flushed_all_the_time"])
async def test_no_window_of_a_rate_overflows(floor, acme, redis, flushing):
    floor.open.set()
    async with background(repeat("flushing", redis.flushall if flushing else redis.ping, 0.01)):
        goals = await completed(acme, *[await acme.alice.submit(fan("floor.rated", count)) for count in (2, 5)])

    windows = Counter(run.started_at.replace(microsecond=0) for goal in goals for run in goal.executions)
    assert (max(windows.values()) <= 3, len(floor.calls)) == (True, 7)


async def test_a_rate_whose_counter_is_lost_stays_shut_for_the_window(floor, acme, redis):
    await tenant_share(acme.db, acme.id, rate="100/day")
    floor.open.set()
    for _ in range(2):
        await completed(acme, await acme.alice.submit(fan("floor.free")))

    await redis.flushall()
    goal = await acme.alice.submit(fan("floor.free"))
    assert (endings(goal), len(floor.calls)) == ({"t0": LIMITED}, 2)
    assert (await acme.alice.why(goal.goal_id, "t0")).summary == "the tenant is limited to 100/day"
    await acme.alice.cancel(goal.goal_id)


async def test_redis_keys_follow_the_templates_and_expire(floor, acme, redis):
    await tenant_share(acme.db, acme.id, rate="100/day")
    goal = await acme.alice.submit(fan("floor.free"))
    await eventually(lambda: redis.keys(f"{acme.id}:os:heartbeat:*"))

    heartbeat, counter = sorted(await redis.keys(f"*{acme.id}*"))
    assert heartbeat == f"{acme.id}:os:heartbeat:execution:{goal.executions[0].execution_id}"
    assert re.fullmatch(rf"{acme.id}:os:ratelimit:tenant-{acme.id}:\d+", counter)
    assert min(await redis.pttl(heartbeat), await redis.pttl(counter)) > 0


@pytest.mark.parametrize("limits", [{"concurrency": 0}, {"rate": "10/fortnight"}, {"inline": True, "concurrency": 1}])
def test_a_limit_that_cannot_hold_is_refused_where_it_is_declared(limits):
    with pytest.raises(ValueError, match=r"concurrency|rate"):
        App("shop").function("work", **limits)


async def test_t2_five_tasks_of_one_tenant_do_not_wait_for_five_thousand_of_another(floor, acme, new_tenant):
    other = await new_tenant()
    flood = await acme.alice.submit(fan("floor.free", 5000))
    await eventually(lambda: floor.running >= 4)
    few = await other.alice.submit(fan("floor.free", 5))
    handle = handle_of(await Temporal.connect(acme.stack.temporal_address), few, floor.app)

    async def all_are_with_temporal():
        return (run := await described(handle)) and len(run.raw_description.pending_activities) == 5

    await eventually(all_are_with_temporal)
    floor.open.set()
    await completed(other, few)
    ran = max(place for place, call in enumerate(floor.calls) if call.tenant_id == other.id)
    await acme.alice.cancel(flood.goal_id)
    # Temporal holds 500 of the flood, and a queue that went by arrival would run all of those first.
    assert ran < 250


async def test_a_new_limit_takes_back_work_that_is_already_queued(acme):
    acme.app.function("unserved")(lambda: None)
    async with acme.worker():
        pass
    goal = await acme.alice.submit({"tasks": [task(f"t{n}", "unserved") for n in range(5)]})

    await tenant_share(acme.db, acme.id, concurrency=2)

    await acme.until(goal, lambda view: Counter(endings(view).values()) == {"runnable": 2, LIMITED: 3})
    await acme.alice.cancel(goal.goal_id)


async def test_a_longer_unit_for_a_rate_is_not_taken_for_a_lost_count(acme):
    nap = {"tasks": [task("a", "core.sleep", input_payload={"seconds": 0})]}
    for rate in ("100/second", "100/day"):
        await tenant_share(acme.db, acme.id, rate=rate)
        goal = await acme.alice.submit(nap)
        assert endings(goal)["a"] != LIMITED
        await completed(acme, goal)


async def test_a_lowered_limit_holds_for_work_that_a_worker_takes_at_once(acme):
    running, peak = set(), []

    @acme.app.function("slow")
    async def slow(ctx: Context):
        running.add(ctx.idempotency_key)
        peak.append(len(running))
        await asyncio.sleep(0.05)
        running.remove(ctx.idempotency_key)

    async with acme.worker():
        pass
    goals = [await acme.alice.submit(fan("slow", 3)) for _ in range(3)]
    await tenant_share(acme.db, acme.id, concurrency=2)
    await acme.serve()

    await completed(acme, *goals)
    assert (len(peak), max(peak) <= 2) == (9, True)
