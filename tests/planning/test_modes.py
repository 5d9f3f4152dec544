"""The four planning modes."""

import json
from decimal import Decimal

import pytest
from pydantic import BaseModel
from starlette.responses import JSONResponse

from synedrix import App, Client, Conflict, Forbidden
from synedrix.api.server import create_app
from synedrix.services.runtime import open_runtime
from tests.agents.servers import listening
from tests.engine.lab import retire
from tests.planning.support import STARTER, load, refusal
from tests.plans.support import ref, task

LOOKUP = task("order", "orders.lookup", input_payload={"order_id": ref("goal.input.order_id")})
REFUND = task("pay", "payments.refund", input_payload=LOOKUP["input_payload"] | {"amount": ref("order.result.amount")})


class Price(BaseModel):
    amount: Decimal


@pytest.fixture
async def shop(acme, projects):
    await acme.serve(load(projects.copy(STARTER, acme)))
    return acme


async def test_a_recipe_gives_each_goal_a_graph_of_its_own_and_checks_its_parameters(shop):
    small, large = [await shop.alice.run({"recipe": "refund"}, input={"order_id": n}) for n in (1041, 1042)]

    assert (small.output, large.status) == ({"refund_id": "RF-1041"}, "suspended")
    assert (small.graph.planning_mode, small.planning.evidence["recipe"]) == ("recipe", "refund@1")
    assert small.graph.task_graph_id != large.graph.task_graph_id and small.graph.graph_hash == large.graph.graph_hash
    for asked, path in (
        ({"input": {"order_id": "7"}}, "input.order_id"),
        ({"version": "2"}, "version"),
        ({"recipe": "refnud"}, "recipe"),
    ):
        assert (await refusal(shop.alice.submit({"recipe": "refund"} | asked))).path == path


async def test_a_recipe_is_adapted_with_the_step_that_policy_demands(shop):
    step = {"required_capability": "core.echo", "edge_type": "governance"}
    step["input_payload"] = {"decision": "allow", "sum": ref("input.amount"), "by": ref("submitter")}
    rule = {"rule_id": "fraud", "capability": "payments.*", "require_step": step}
    await shop.admin.apply_policy({"policy_id": "eu", "business_instance_id": "eu", "rules": [rule]})
    asked = {"recipe": "refund", "input": {"order_id": 1}}

    usual, goal = [await shop.alice.run(asked | {"business_instance_id": where}) for where in ("us", "eu")]

    assert (usual.graph.planning_mode, goal.graph.planning_mode) == ("recipe", "adapted")
    assert (goal.status, goal.graph.graph_version) == ("completed", 1)
    assert goal.task("refund-fraud").input == {"decision": "allow", "sum": Decimal("59.90"), "by": "alice"}
    assert goal.planning.evidence["adaptations"] == [
        {"task_id": "refund-fraud", "demanded_by": "eu/fraud", "before": "refund"}
    ]


async def test_a_recipe_is_adapted_to_the_executors_that_are_there(acme):
    old = App("old", tenant=acme.id, version="0")
    for capability in ("quote", "courier"):
        old.function(capability)(lambda: "old")
    await retire(acme, old)
    acme.app.function("quote")(lambda: "new")
    tasks = [
        task("a", "quote", executor={"version": "0"}),
        task("b", "courier", fallback={"required_capability": "core.echo"}),
    ]
    acme.app.recipe("ship", {"tasks": tasks})
    await acme.serve()

    goal = await acme.alice.run({"recipe": "ship"})

    assert (goal.graph.planning_mode, goal.graph.graph_version, [t.result for t in goal.tasks]) == (
        "adapted",
        1,
        ["new", {}],
    )


async def test_a_capability_is_composed_backwards_and_an_ambiguity_is_reported(shop):
    asked = {"capability": "payments.refund", "input": {"order_id": 1, "note": "x"}}
    goal = await shop.alice.run(asked)
    assert ([t.required_capability for t in goal.tasks], goal.output) == (
        ["orders.lookup", "payments.refund"],
        {"refund_id": "RF-1"},
    )
    assert (goal.graph.planning_mode, [w.path for w in goal.warnings]) == ("composed", ["input.note"])
    assert "needs order_id" in (
        await refusal(shop.alice.submit({"capability": "payments.refund", "input": {"amount": 1}}))
    ).message.replace('"', "")

    other = App("other", tenant=shop.id)

    @other.function("orders.estimate")
    def estimate(order_id: int) -> Price: ...

    @other.tool("orders.reprice", side_effect_class="low")
    def reprice(order_id: int) -> Price: ...

    @other.function("orders.circular")
    def circular(amount: Decimal) -> Price: ...

    await shop.serve(other)
    unclear = await refusal(shop.alice.submit(asked))
    assert (unclear.code, "from orders.estimate or orders.lookup." in unclear.message) == ("ambiguous_plan", True)
    for name in ("orders.estimate", "orders.reprice"):
        assert (await shop.alice.preview(asked | {"using": [name]})).plan["tasks"][0]["required_capability"] == name


@pytest.fixture
async def planning(shop, recorder):
    """A submitter on a server whose model, behind OpenAI's protocol, gives the replies that the test lists."""

    def answer(path, body):
        reply = client.replies.pop(0)
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
        return JSONResponse({"id": "1", "object": "chat.completion", "choices": [{"index": 0, "message": message}]})

    recorder.answer, options = answer, json.dumps({"base_url": recorder.url, "api_key": "none"})
    settings = shop.settings.model_copy(update={"planner_model": "openai:planner", "planner_options": options})
    key = await shop.key("alice", "submitter", "approver", capabilities=["orders.*", "payments.*"])
    async with (
        open_runtime(settings, listen=True) as rt,
        listening(create_app(rt)) as url,
        Client(url, key.api_key) as client,
    ):
        yield client


WISH = {"purpose": "Refund this order", "input": {"order_id": 2}}
BAD = {
    "unknown_capability": {"tasks": [task("a", "orders.invent")]},
    "unknown_task": {
        "tasks": [LOOKUP],
        "edges": [{"source_task_id": "ghost", "target_task_id": "order", "edge_type": "requires"}],
    },
    "cycle": {"tasks": [LOOKUP | {"requires": ["pay"]}, REFUND]},
}


async def test_a_models_plan_is_repaired_and_one_with_no_effect_runs(planning, recorder):
    planning.replies = [
        *BAD.values(),
        f"Here:\n```json\n{json.dumps({'tasks': [LOOKUP], 'input': {'order_id': 9}})}\n```",
    ]

    goal = await planning.run(WISH)

    assert (goal.status, goal.graph.planning_mode, goal.task("order").input) == (
        "completed",
        "dynamic",
        {"order_id": 2},
    )
    assert [code in codes for code, codes in zip(BAD, goal.planning.evidence["repairs"], strict=True)] == [True] * 3
    told = json.loads(recorder.requests[-1][2])["messages"]
    assert "payments.refund" in told[0]["content"] and "core.sleep" not in told[0]["content"]
    assert "wait for each other" in told[-1]["content"]


@pytest.mark.parametrize("reply", [*BAD.values(), {"tasks": [task("a", "core.echo")]}, "I cannot", "[]"])
async def test_a_models_plan_that_stays_wrong_never_runs(planning, reply):
    planning.replies = [reply] * 4

    assert (await refusal(planning.submit(WISH))).code == "planning_failed"
    assert (planning.replies, (await planning.goals()).items) == ([], [])


@pytest.mark.parametrize("answer", ["approve", "reject", "cancel"])
async def test_a_models_plan_with_an_effect_waits_for_a_person(planning, shop, answer):
    planning.replies = [{"tasks": [LOOKUP, REFUND]}]
    goal = await planning.run(WISH)
    [request] = await shop.bob.approvals()
    assert (goal.status, goal.executions, goal.graph.activated_at) == ("proposed", [], None)
    assert (request.kind, request.side_effect_class, request.input["tasks"]) == (
        "plan",
        "irreversible",
        [LOOKUP, REFUND],
    )
    with pytest.raises(Forbidden):
        await planning.approve(request.approval_id)
    for shortcut in (
        planning.resume(goal.goal_id),
        planning.replan(goal.goal_id, {"tasks": [LOOKUP]}, trigger="policy_step", reason="x"),
    ):
        with pytest.raises(Conflict):
            await shortcut

    await (planning.cancel(goal.goal_id) if answer == "cancel" else getattr(shop.bob, answer)(request.approval_id))

    goal = await planning.wait(goal.goal_id)
    # Accepting the plan does not approve its refund.
    expected = ("suspended", ["order"]) if answer == "approve" else ("cancelled", [])
    assert (goal.status, [run.task_id for run in goal.executions]) == expected


async def test_a_purpose_needs_a_model_and_a_misspelt_plan_is_no_purpose(acme):
    assert "SYNEDRIX_PLANNER_MODEL" in (await refusal(acme.alice.submit(WISH))).message
    assert "tasks" in (await refusal(acme.alice.submit(WISH | {"task": []}))).message
