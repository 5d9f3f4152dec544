"""Sub-goals and schedules: goals that nobody submits by hand."""

import pytest

from synedrix import App, Client, Context, TaskError
from synedrix.services.governance.keys import revoke_key
from tests.engine.histories import at_rest
from tests.planning.support import refusal
from tests.plans.support import ref, task
from tests.tenants import endings, eventually

WHY = {"trigger": "recoverable_failure", "reason": "again"}
PAY = task("first", "pay", input_payload={"n": ref("goal.input.n")})


def parent_of(recipe, **input):
    inner = task("inner", "core.goal", input_payload={"recipe": recipe, "input": input})
    return {"tasks": [inner], "output": ref("inner.result")}


@pytest.fixture
async def paid(acme):
    paid, faults = [], [TaskError("down", "not now")]

    @acme.app.tool("pay", side_effect_class="irreversible")
    def pay(ctx: Context, n: int) -> int:
        paid.append(n)
        return n

    @acme.app.function("flaky")
    def flaky():
        if faults:
            raise faults.pop()

    second = task("second", "pay", input_payload={"n": 2}, requires=["first"])
    acme.app.recipe("twice", {"tasks": [PAY, second], "output": ref("first.result")}, parameters={"n": "integer"})
    acme.app.recipe("shaky", {"tasks": [PAY, task("b", "flaky", requires=["first"])]}, parameters={"n": "integer"})
    acme.app.recipe("endless", parent_of("endless"))
    await acme.serve()
    return paid


async def child_of(tenant, goal):
    return await tenant.alice.wait(
        (await tenant.until(goal, lambda view: view.tasks[0].sub_goal_id)).tasks[0].sub_goal_id
    )


async def test_a_parent_waits_through_two_approvals_in_its_sub_goal(acme, paid):
    goal = await acme.admin.submit(parent_of("twice", n=7))
    child = await child_of(acme, goal)
    assert child.goal_id in (await acme.alice.why(goal.goal_id, "inner")).summary
    assert (await refusal(acme.admin.approve(child.approvals[0].approval_id))).code == "forbidden"

    for done in ([], [7]):
        request = await acme.request(child)
        assert (paid, (await acme.alice.goal(goal.goal_id)).status) == (done, "active")
        await acme.bob.approve(request.approval_id)
    goal = await acme.alice.wait(goal.goal_id)

    assert (goal.status, goal.output, paid, len(goal.executions)) == ("completed", 7, [7, 2], 1)
    assert (child.correlation_id, child.parent.goal_id, child.submitter) == (goal.correlation_id, goal.goal_id, "root")
    assert (await acme.events(child))[0].causation_id == goal.executions[0].execution_id


@pytest.mark.parametrize("way", ["cancel", "replan"])
async def test_a_sub_goal_ends_with_its_task(acme, paid, way):
    goal = await acme.alice.submit({"tasks": [task("inner", "twice", input_payload={"n": 7})]})
    child = await child_of(acme, goal)

    await (
        acme.alice.cancel(goal.goal_id)
        if way == "cancel"
        else acme.alice.replan(goal.goal_id, {"tasks": [task("b")]}, **WHY)
    )

    child = await acme.until(child, lambda view: view.status == "cancelled")
    assert (child.approvals[0].status, paid) == ("withdrawn", [])


async def test_a_rejection_below_stops_effects_above(acme, paid):
    plan = parent_of("twice", n=7)
    plan["tasks"].append(task("then", "twice", input_payload={"n": 1}, after=["inner"]))
    goal = await acme.alice.submit(plan)

    await acme.bob.reject((await child_of(acme, goal)).approvals[0].approval_id)

    assert endings(await acme.alice.wait(goal.goal_id)) == dict.fromkeys(("inner", "then"), "blocked:upstream_blocked")


async def test_trying_again_finds_the_same_sub_goal_and_repeats_no_effect(acme, paid):
    goal = await acme.alice.submit(plan := parent_of("shaky", n=7))
    await acme.bob.approve((child := await child_of(acme, goal)).approvals[0].approval_id)
    assert (await acme.alice.wait(goal.goal_id)).status == "failed"

    await acme.alice.replan(child.goal_id, await acme.alice.plan(child.goal_id), **WHY)
    await acme.alice.replan(goal.goal_id, plan, **WHY)

    assert ((await acme.alice.wait(goal.goal_id)).status, paid, len((await acme.alice.goals()).items)) == (
        "completed",
        [7],
        2,
    )


async def test_a_task_that_is_given_another_recipe_with_the_same_input_runs_that_recipe(acme, paid):
    goal = await acme.alice.submit({"tasks": [task("inner", "shaky", input_payload={"n": 7})]})
    await acme.bob.approve((first := await child_of(acme, goal)).approvals[0].approval_id)
    assert (await acme.alice.wait(goal.goal_id)).status == "failed"

    await acme.alice.replan(goal.goal_id, {"tasks": [task("inner", "twice", input_payload={"n": 7})]}, **WHY)

    second = await child_of(acme, goal)
    assert (second.goal_id != first.goal_id, [each.task_id for each in second.tasks]) == (True, ["first", "second"])


async def test_depth_is_bounded_and_a_recipe_lends_no_authority(acme, paid):
    narrow = await acme.client("narrow", "submitter", capabilities=["core.*", "twice"])
    hidden = {"input": {"r": "twice"}, "tasks": [task("a", "core.goal", input_payload={"recipe": ref("goal.input.r")})]}
    for plan in (parent_of("twice", n=1), hidden, {"recipe": "twice", "input": {"n": 1}}):
        assert (await refusal(narrow.submit(plan))).code == "authority_exceeded"

    assert (await acme.alice.run({"recipe": "endless"})).status == "failed"
    assert len((await acme.alice.goals()).items) == 9


async def test_a_schedule_makes_a_new_goal_each_time_until_its_key_is_revoked(acme):
    acme.app.recipe("tick", {"tasks": [task("a")]})
    await acme.serve()
    key = await acme.key("timer", "submitter")
    async with Client(acme.stack.api_url, key.api_key) as client:
        made = await client.add_schedule({"recipe": "tick"}, cron="@every 1s")

        async def goals(count):
            return len(found := (await acme.alice.goals(status="completed")).items) >= count and found

        async def stopped():
            return (await acme.alice.schedules())[0].last_error

        async def gone():
            return not await acme.rows("SELECT FROM platform.due_work WHERE subject = $1", made.schedule_id)

        assert {goal.submitter for goal in await eventually(lambda: goals(3))} == {"timer"}
        await revoke_key(acme.db, key.key_id)
        assert "revoked" in await eventually(stopped)
        await acme.alice.remove_schedule(made.schedule_id)
        await eventually(gone)


@pytest.mark.parametrize(
    "wrong",
    [{"cron": "61 * * * *"}, {"time_zone": "Mars/Olympus"}, {"plan": {"recipe": "none"}}, {"plan": {"purpose": "?"}}],
)
async def test_a_schedule_that_could_not_work_is_refused(acme, wrong):
    await refusal(acme.alice.add_schedule(**{"plan": {"tasks": [task("a")]}, "cron": "0 9 * * *"} | wrong))

    assert await acme.alice.schedules() == []


async def test_a_written_timeout_fails_the_task_and_cancels_its_sub_goal(acme, paid):
    plan = parent_of("twice", n=1)
    plan["tasks"][0]["timeout_ms"] = 3000
    plan["tasks"].append(task("pause", "core.wait", input_payload={"seconds": 60}, timeout_ms=1000))

    goal = await acme.until(await acme.alice.submit(plan), lambda view: view.status == "failed")

    assert endings(goal) == {"inner": "failed:timeout", "pause": "failed:timeout"}
    await acme.until(await child_of(acme, goal), lambda view: view.status == "cancelled")


@pytest.mark.parametrize("acted", [False, True])
async def test_a_replan_starts_a_cancelled_sub_goal_anew_only_if_that_had_not_acted(acme, paid, acted):
    goal = await acme.alice.submit(plan := parent_of("twice", n=1))
    first = await child_of(acme, goal)
    if acted:
        await acme.bob.approve(first.approvals[0].approval_id)
        await acme.request(first, "second")
    await acme.alice.cancel(first.goal_id)
    await acme.until(goal, lambda view: view.status == "failed")

    await acme.alice.replan(goal.goal_id, plan, **WHY)

    if acted:
        goal = await acme.until(goal, lambda view: view.status == "failed")
        assert "after it had acted" in goal.tasks[0].reason.message and paid == [1]
        return
    goal = await acme.until(goal, lambda view: view.tasks[0].sub_goal_id != first.goal_id)
    for name in ("first", "second"):
        await acme.bob.approve((await acme.request(await child_of(acme, goal), name)).approval_id)
    assert ((await acme.alice.wait(goal.goal_id)).status, paid) == ("completed", [1, 2])


async def test_an_upgrade_reaches_the_sub_goals_that_a_goal_waits_for(acme):
    def shop(version):
        app = App("shop", tenant=acme.id, version=version)
        app.tool("pay", side_effect_class="irreversible")(lambda n: version)
        app.recipe("once", {"tasks": [PAY], "output": ref("first.result")}, parameters={"n": "integer"})
        return app

    async with acme.worker(old := shop("1")):
        goal = await acme.alice.submit(parent_of("once", n=1))
        child = await child_of(acme, goal)
        for each in (goal, child):
            await at_rest(acme, each, old)
    await acme.serve(shop("2"))

    upgraded = await acme.alice.upgrade(goal.goal_id)
    await acme.bob.approve((await acme.request(child)).approval_id)

    assert [warning.code for warning in upgraded.warnings] == ["sub_goal_upgraded"]
    assert (await acme.alice.wait(goal.goal_id)).output == "2"


async def test_a_clients_key_never_meets_one_that_synedrix_makes(acme, paid):
    plan = {"tasks": [task("a", "core.echo")]}
    parent = await acme.alice.submit(parent_of("twice", n=1))
    child = await child_of(acme, parent)
    [(key,)] = await acme.rows("SELECT idempotency_key FROM runtime.goals WHERE goal_id = $1", child.goal_id)

    mine, again = [await acme.alice.submit(plan, idempotency_key=key) for _ in range(2)]

    assert mine.goal_id == again.goal_id != child.goal_id
