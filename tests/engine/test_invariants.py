"""The nine invariants of the task graph."""

import asyncio
import subprocess
import sys

import asyncpg
import pytest
from redis.asyncio import Redis

from synedrix import App, Forbidden, NotFound, Refused
from synedrix.services.registry import offers
from tests.engine.lab import attempts, rule
from tests.plans.support import task
from tests.tenants import endings, eventually

FLAKY = task("flaky", "core.fail", input_payload={"times": 2}, retry={"max_attempts": 3, "backoff_ms": 0})


@pytest.fixture
async def superuser(stack):
    connection = await asyncpg.connect(stack.postgres_admin_dsn)
    yield connection
    await connection.close()


async def copy_row(connection, table, goal, **changes):
    """Insert one of a goal's rows again, with some columns changed."""
    overrides = ", ".join(f"'{column}', '{value}'" for column, value in changes.items())
    await connection.execute(
        f"""INSERT INTO runtime.{table} SELECT (jsonb_populate_record(r, jsonb_build_object({overrides}))).*
        FROM runtime.{table} r WHERE task_graph_id = $1 LIMIT 1""",
        goal.graph.task_graph_id,
    )


async def refusal_codes(submitting):
    with pytest.raises(Refused) as refusal:
        await submitting
    return [problem.code for problem in refusal.value.errors]


async def test_one_task_graph_identity_belongs_to_one_goal_instance(lab, superuser):
    one, other = [await lab.run(task("fail", "core.fail")) for _ in range(2)]
    replanned = await lab.replan(one, task("echo"))

    assert one.graph.graph_hash == other.graph.graph_hash
    assert replanned.graph.task_graph_id == one.graph.task_graph_id != other.graph.task_graph_id
    with pytest.raises(asyncpg.CheckViolationError, match="a_graph_identity_has_one_goal"):
        await copy_row(superuser, "task_graphs", other, goal_id=one.goal_id, graph_version=2, replan_reason="stolen")


async def test_only_validated_graphs_execute(lab):
    invalid = [task("fine", "work"), task("loop", "work", requires=["loop"])]
    assert await refusal_codes(lab.submit(*invalid)) == ["cycle"]
    assert (await lab.alice.goals()).items == []

    goal = await lab.run(task("fail", "core.fail"))
    assert await refusal_codes(lab.replan(goal, *invalid)) == ["cycle"]
    assert (await lab.alice.goal(goal.goal_id), lab.calls) == (goal, [])


async def test_a_task_has_one_required_capability_and_one_bound_executor_at_a_given_graph_version(lab, superuser):
    goal = await lab.run(task("rate", "core.fail", fallback={"required_capability": "work"}))

    versions = [(await lab.alice.goal(goal.goal_id, version=number)).task("rate") for number in (1, 2)]
    assert [(t.required_capability, t.executor.id) for t in versions] == [("core.fail",) * 2, ("work",) * 2]
    assert [(x.graph_version, x.executor_id) for x in goal.executions] == [(1, "core.fail"), (2, "work")]
    for column in ("required_capability", "executor"):
        with pytest.raises(asyncpg.IntegrityConstraintViolationError, match="rewrite history"):
            await superuser.execute(
                f"UPDATE runtime.tasks SET {column} = '1' WHERE task_graph_id = $1", goal.graph.task_graph_id
            )


async def test_a_task_may_have_multiple_executions(lab):
    goal = await lab.run(FLAKY)

    assert attempts(goal, "flaky") == ["failed", "failed", "completed"]
    assert [execution.attempt for execution in goal.executions] == [1, 2, 3]


async def test_every_execution_produces_exactly_one_immutable_outcome(lab, superuser):
    lab.scripts |= dict.fromkeys(("slow", "running"), lambda _: asyncio.Event().wait())
    goal = await lab.submit(FLAKY, task("quick"), task("slow", "work", timeout_ms=10), task("running", "work"))
    await lab.until(goal, lambda goal: sum(bool(task.completed_at) for task in goal.tasks) == 3)
    goal = await lab.alice.cancel(goal.goal_id)

    outcomes = [(o.execution_context["execution_id"], o.outcome_id) for o in await lab.alice.outcomes(goal.goal_id)]
    assert sorted(outcomes) == sorted((x.execution_id, x.outcome_id) for x in goal.executions)
    assert {execution.status for execution in goal.executions} == {"completed", "failed", "timed_out", "cancelled"}
    with pytest.raises(asyncpg.UniqueViolationError, match="one_outcome_per_execution"):
        await copy_row(superuser, "outcomes", goal, outcome_id="second")
    for change in ("UPDATE runtime.outcomes SET status = 'skipped'", "DELETE FROM runtime.outcomes"):
        with pytest.raises(asyncpg.IntegrityConstraintViolationError, match="rewrite history"):
            await superuser.execute(f"{change} WHERE task_graph_id = $1", goal.graph.task_graph_id)


async def test_prior_graph_versions_remain_reconstructible_after_replanning(lab):
    plans = [[task("done"), task(f"try{number}", "core.fail", requires=["done"])] for number in range(3)]
    views = [await lab.run(*plans[0])]
    for tasks in plans[1:]:
        views.append(await lab.settled(await lab.replan(views[0], *tasks)))

    for number, (then, tasks) in enumerate(zip(views, plans, strict=True), 1):
        now, plan = (
            await lab.alice.goal(then.goal_id, version=number),
            await lab.alice.plan(then.goal_id, version=number),
        )
        assert (now.tasks, now.edges, plan["tasks"]) == (then.tasks, then.edges, tasks)
        assert (now.graph.superseded_at is None) == (number == 3)
        assert (await lab.alice.validate(plan)).graph_hash == now.graph.graph_hash == then.graph.graph_hash


async def test_postgres_is_authoritative_and_redis_is_reconstructible_hot_state(lab, stack):
    wiped = asyncio.Event()
    lab.scripts["busy"] = lambda _: wiped.wait()
    goal = await lab.submit(task("busy", "work"), task("pay", "pay"), task("end", "work", requires=["busy", "pay"]))
    await eventually(lambda: lab.calls)

    async with Redis.from_url(stack.redis_url) as redis:
        await redis.flushall()
        assert await redis.client_kill_filter(_type="pubsub") > 0
        await redis.client_kill_filter(_type="normal")
    wiped.set()

    assert (await lab.approve(goal)).status == "completed"
    assert sorted(call.ctx.task_id for call in lab.calls) == ["busy", "end", "pay"]


def test_neo4j_is_a_projection_that_deciding_and_running_tasks_never_loads():
    loads = "import sys; sys.modules['neo4j'] = None; import synedrix.workers.process, synedrix.api.server"

    done = subprocess.run([sys.executable, "-c", loads], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


async def test_graph_execution_never_bypasses_policy_approval_authority_or_business_instance_boundaries(lab, rt):
    await lab.rules(rule("no-mail", "block", "mail"))
    elsewhere = App("depot", tenant=lab.id, business_instance="elsewhere")
    elsewhere.function("stock.count")(lambda: 0)
    await offers.register(rt, elsewhere.executors)
    limited = await lab.client("bot", "submitter", capabilities=["work"])

    for loosened in ({"approval_mode": "none"}, {"policy_required": False}, {"side_effect_class": "low"}):
        assert await refusal_codes(lab.submit(task("pay", "pay", **loosened))) == ["side_effect_uncovered"]
    for beyond in (task("pay", "pay"), task("work", "work", fallback={"required_capability": "pay"})):
        assert await refusal_codes(limited.submit({"tasks": [beyond]})) == ["authority_exceeded"]
    assert await refusal_codes(lab.submit(task("count", "stock.count"))) == ["business_instance_mismatch"]

    goal = await lab.run(task("mail", "mail"), task("pay", "pay", approval={"roles": ["submitter"]}))
    with pytest.raises(Forbidden):
        await lab.alice.approve(goal.approvals[0].approval_id)
    assert endings(goal) == {"mail": "blocked:policy_blocked", "pay": "waiting_approval:approval_required"}
    assert lab.calls == []


async def test_every_record_belongs_to_one_tenant_and_references_no_row_of_another(lab, acme, superuser):
    goal = await lab.run(task("first", "work"), task("second", "work", requires=["first"]))

    assert {record.tenant_id for record in (goal.graph, *goal.tasks, *goal.edges, *goal.executions)} == {lab.id}
    with pytest.raises(NotFound):
        await acme.admin.goal(goal.goal_id)
    assert await refusal_codes(acme.alice.submit({"tasks": [task("borrowed", "work")]})) == ["unknown_capability"]
    for table in ("task_graphs", "tasks", "task_edges", "executions"):
        assert await acme.rows(f"SELECT 1 FROM runtime.{table}") == []
        with pytest.raises(asyncpg.ForeignKeyViolationError):
            await copy_row(superuser, table, goal, tenant_id=acme.id)
