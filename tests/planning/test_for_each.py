import asyncio
from collections import Counter

import pytest
from pydantic import BaseModel

from synedrix import Context, TaskError
from tests.agents.desk import REFUND, Desk, turns
from tests.planning.support import refusal
from tests.plans.support import ref, task
from tests.tenants import endings, eventually

WHY = {"trigger": "recoverable_failure", "reason": "again"}


def each(capability, items, concurrency=None, max_items=1000, **fields):
    over = {"items": items, "max_items": max_items, "concurrency": concurrency}
    return task("each", capability, for_each=over, **{"input_payload": {"n": ref("item")}} | fields)


class Payments:
    def __init__(self, app):
        self.calls, self.keys, self.failing = [], set(), set()

        @app.tool("pay", side_effect_class="low", idempotent=True)
        async def pay(ctx: Context, n: int) -> int:
            self.calls.append(n)
            self.keys.add(ctx.idempotency_key)
            if n in self.failing:
                self.failing.remove(n)
                raise TaskError("declined", "card-4242", retryable=True)
            return n * 2


@pytest.fixture
async def payments(acme):
    payments = Payments(acme.app)
    await acme.serve()
    return payments


async def test_of_a_thousand_items_only_the_one_that_failed_is_run_again(acme, payments):
    payments.failing.add(637)
    tell = task("tell", input_payload={"why": ref("each.items.637.reason.code")}, optional=True)
    plan = {"input": {"ns": list(range(1000))}, "tasks": [each("pay", ref("goal.input.ns")), tell]}
    plan["output"] = ref("each.result")
    failed = await acme.alice.run(plan)
    assert (failed.status, failed.task("tell").result) == ("failed", {"why": "executor_error"})

    await acme.alice.replan(failed.goal_id, plan, **WHY)
    goal = await acme.alice.wait(failed.goal_id)

    assert (goal.status, goal.output) == ("completed", list(range(0, 2000, 2)))
    assert Counter(payments.calls) == Counter([*range(1000), 637])
    assert [(x.attempt, x.graph_version) for x in goal.executions if x.item_index == 637] == [(1, 1), (2, 2)]
    assert (len(goal.tasks), goal.graph.graph_hash) == (2, (await acme.alice.validate(plan)).graph_hash)
    assert "card-4242" not in repr(await acme.events(goal))


async def test_each_item_has_its_own_retries_and_its_own_key(acme, payments):
    payments.failing.add(2)

    goal = await acme.alice.run({"tasks": [each("pay", [1, 2, 1], retry={"max_attempts": 2, "backoff_ms": 0})]})

    assert (goal.task("each").result, sorted(payments.calls), len(payments.keys)) == ([2, 4, 2], [1, 1, 2, 2], 3)


async def test_results_keep_their_order_within_the_concurrency(acme):
    running, peaks = set(), []

    @acme.app.function("slow")
    async def slow(ctx: Context, n: int) -> int:
        running.add(n)
        peaks.append(len(running))
        await (eventually(lambda: len(peaks) == 6) if n == 0 else asyncio.sleep(0))
        running.remove(n)
        return ctx.item_index

    await acme.serve()
    goal = await acme.alice.run({"tasks": [each("slow", list(range(6)), concurrency=2)]})

    assert (goal.task("each").result, max(peaks)) == (list(range(6)), 2)


@pytest.mark.parametrize(
    ("listed", "ending", "result"),
    [
        ([], "succeeded", []),
        ([1, 5, 2], "succeeded", [{"n": 1}, None, {"n": 2}]),
        ([1, "x"], "failed:condition_error", None),
        ([1, 2, 3, 4], "failed:input_invalid", None),
        ({"n": 1}, "failed:input_invalid", None),
    ],
)
async def test_a_list_from_a_result(acme, listed, ending, result):
    small = {"source": "item", "op": "lt", "value": 3}
    tasks = [task("list", input_payload={"all": listed}), each("core.echo", ref("list.result.all"), 1, 3, when=small)]

    goal = await acme.alice.run({"tasks": tasks})

    assert (endings(goal)["each"], goal.task("each").result) == (ending, result)


async def test_each_item_meets_policy_and_people_by_itself(acme, payments):
    def rule(name, over, decision):
        return {"rule_id": name, "when": {"source": "input.n", "op": "gt", "value": over}, "decision": decision}

    rules = [
        rule("ask", 10, "require_approval") | {"capability": "pay"},
        rule("bar", 100, "block") | {"capability": "pay"},
    ]
    await acme.admin.apply_policy({"policy_id": "p", "rules": rules})
    plan = {"tasks": [each("pay", [1, 20, 30, 500]), task("next", "pay", input_payload={"n": 3}, after=["each"])]}
    goal = await acme.alice.run(plan)
    first, second = goal.approvals
    assert (goal.status, first.task_id, first.item_index, payments.calls) == ("suspended", "each", 1, [1])
    assert "2 of its items" in (await acme.alice.why(goal.goal_id, "each")).summary

    await acme.bob.reject(second.approval_id)
    await acme.bob.approve((await acme.bob.edit(first.approval_id, {"n": 15})).approval_id)
    goal = await acme.alice.wait(goal.goal_id)
    await acme.alice.replan(goal.goal_id, plan, **WHY)

    assert [item.status for item in goal.task("each").items] == ["succeeded", "succeeded", "blocked", "blocked"]
    assert (endings(await acme.alice.wait(goal.goal_id))["next"], payments.calls) == (
        "blocked:upstream_blocked",
        [1, 15],
    )
    changed = {"tasks": [each("pay", [1, 2])]}
    assert (await refusal(acme.alice.replan(goal.goal_id, changed, **WHY))).code == "task_fixed"


async def test_a_replan_keeps_waiting_items_and_a_cancellation_ends_them(acme):
    plan = {"tasks": [each("core.echo", [1, 2, 3], concurrency=1, approval_mode="hitl")]}
    goal = await acme.alice.run(plan)
    await acme.alice.replan(goal.goal_id, {"tasks": [*plan["tasks"], task("more")]}, **WHY)
    await acme.bob.approve(goal.approvals[0].approval_id)
    await acme.alice.wait(goal.goal_id)

    goal = await acme.alice.cancel(goal.goal_id)

    assert [item.status for item in goal.task("each").items] == ["succeeded", "cancelled", "cancelled"]
    assert [(a.item_index, a.status) for a in goal.approvals] == [(0, "approved"), (1, "withdrawn")]


async def test_an_agent_has_a_conversation_for_each_item(acme):
    await (desk := Desk(acme)).serve(turns(REFUND))
    goal = await acme.alice.run({"tasks": [each("support", [1, 1])]})

    assert len({request.idempotency_key for request in goal.approvals}) == 2
    for request in goal.approvals:
        await acme.bob.approve(request.approval_id)
    assert ((await desk.ended(goal)).task("each").result, len(desk.calls)) == (["done", "done"], 2)


class Line(BaseModel):
    sku: str


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (task("each", input_payload={"n": ref("item")}), "only a task with for_each has an item"),
        (each("core.echo", ref("lines.result"), input_payload={"n": ref("item.sk")}), 'Did you mean "sku"'),
        (each("pay", ref("lines.result"), input_payload={"n": ref("item.sku")}), "must be number, but is string"),
        (each("core.echo", ref("lines.status")), "needs a list"),
        (each("core.echo", 5), "must be a list"),
        (each("core.echo", [], fallback={"required_capability": "core.echo"}), "cannot go with for_each"),
        (each("core.echo", [], max_items=10**6), "more than the limit"),
        (task("each", input_payload={"n": ref("lines.items")}), "a task has result"),
    ],
)
async def test_mistakes_are_refused_before_anything_runs(acme, written, message):
    @acme.app.function("lines")
    def lines() -> list[Line]: ...

    Payments(acme.app)
    await acme.serve()

    assert message in (await refusal(acme.alice.validate({"tasks": [task("lines", "lines"), written]}))).message
