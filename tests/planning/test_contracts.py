"""Manifests, workflow contracts and the nine patterns."""

from typing import get_args

import jsonschema_rs
import pytest
from starlette.responses import JSONResponse

from synedrix import Refused
from synedrix.domain.agents.declarations import CYCLIC_PATTERNS, ExecutionPattern
from synedrix.domain.limits import Limits
from synedrix.manifests.schemas import schemas
from synedrix.sources import read_file
from tests.planning.support import EXAMPLES, STARTER, edit, load, refusal
from tests.plans.support import task
from tests.tenants import eventually

ANSWERS = {
    "sequential": {"text": "Send your password!"},
    "pipeline": {"risky": True},
    "conditional": {"text": "withheld"},
    "parallel": {"text": "Send  your password!", "risky": True},
    "fan-out-fan-in": {"text": "2 of 2 see a risk"},
    "iterative": {"text": "Send  your password, please."},
    "reflect-and-revise": {"text": "Send  your password, please."},
    "consensus": {"risky": True},
    "hierarchical": {"text": "Hold it"},
}
REMOTE = """
- {manifest_version: 1, kind: agent, agent_id: outside, capability: text.outside, version: 1,
   runtime_engine: n8n-aiagent, url: "http://127.0.0.1:9/x", side_effect_class: none}
"""
PAYING = """
manifest_version: 1
kind: workflow
workflow_id: paying
version: 1
name: Pay
domain: shop
purpose: Refund an order
execution_pattern: sequential
input_contract: {order_id: integer, amount: {type: number, default: 5}}
output_contract: {refund_id: string}
validation_rules: [{source: goal.input.amount, op: le, value: 50}]
tool_dependencies: [payments.refund]
side_effects: [payments.refund]
approval_requirements: [{capability: payments.refund, type: hitl, roles: [approver]}]
idempotency_strategy: input_hash
steps: [{step_id: pay, step_type: deterministic, capability: payments.refund}]
"""


async def test_each_pattern_runs_on_its_host(acme, projects):
    await acme.serve(load(projects.copy(EXAMPLES / "patterns", acme)))

    for pattern in get_args(ExecutionPattern):
        goal = await acme.alice.run({"recipe": pattern, "input": {"text": "Send  your password"}})

        assert (goal.status, goal.output) == ("completed", ANSWERS[pattern]), goal.tasks
        [hosted] = {task.task_id == "host" for task in goal.tasks}
        assert (hosted, goal.planning.evidence["execution_pattern"]) == (pattern in CYCLIC_PATTERNS, pattern)


async def test_the_research_agent_searches_and_is_bounded_at_five_iterations(acme, projects, recorder, monkeypatch):
    monkeypatch.setenv("SEARXNG_URL", recorder.url)
    await acme.serve(load(projects.copy(EXAMPLES / "research", acme)))
    asked, hits = {"recipe": "WF-OS-POC-001", "input": {"question": "What is Bolt?"}}, []
    recorder.answer = lambda path, body: JSONResponse({"results": hits})

    fruitless = await acme.alice.run(asked)
    [outcome] = await acme.alice.outcomes(fruitless.goal_id)
    assert (outcome.errors[0].code, outcome.execution_context["token_usage"]["model_calls"]) == (
        "MAX_ITERATIONS_EXCEEDED",
        5,
    )

    hits.append({"title": "Bolt", "url": "https://example.com/bolt", "content": "A protocol."})
    goal = await acme.alice.run(asked)
    assert goal.output == {"answer": "A protocol.", "sources": ["https://example.com/bolt"]}
    assert [call.tool_id for call in await acme.alice.tool_calls(goal.goal_id)] == ["tool:searxng-search"]


async def test_a_contracts_fields_take_effect(acme, projects):
    (folder := projects.copy(STARTER, acme)).joinpath("manifests/paying.yaml").write_text(PAYING)
    (folder / "manifests/wrong.yaml").write_text(
        PAYING.replace("paying", "wrong").replace("refund_id: string", "refund_id: integer")
    )
    await acme.serve(load(folder))

    first, again, wrong = [
        await acme.alice.run({"recipe": name}, input={"order_id": 1}) for name in ("paying", "paying", "wrong")
    ]
    for goal in (first, wrong):
        await acme.bob.approve(goal.approvals[0].approval_id)

    assert (first.goal_id, first.approvals[0].input) == (again.goal_id, {"order_id": 1, "amount": 5})
    assert [(await acme.alice.wait(goal.goal_id)).status for goal in (first, wrong)] == ["completed", "failed"]
    assert (
        "le 50" in (await refusal(acme.alice.submit({"recipe": "paying"}, input={"order_id": 1, "amount": 51}))).message
    )


def fault_of(folder):
    with pytest.raises(Refused) as raised:
        load(folder)
    return raised.value.errors[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("side_effects: [payments.refund]", "side_effects: []", "side_effects must list it"),
        ("output_contract: {refund_id: string}", "output_contract: {}", "at least 1"),
        ("[{capability: payments.refund, type: hitl, roles: [approver]}]", "[]", "approval_requirements must cover it"),
        ("\nversion: 1\n", "\n", '"version" is required'),
        ("execution_pattern: sequential\n", "", '"execution_pattern" is required'),
        ("step_type: deterministic, ", "", '"step_type" is required'),
        ("execution_pattern: sequential", "execution_pattern: parallel", "every step must be agent-driven"),
        ("tool_dependencies: [payments.refund]", "tool_dependencies: []", "tool_dependencies must list"),
        ("goal.input.amount", "goal.input.amout", "of the input_contract"),
        ("order_id: integer", "order_id: int", "must be a JSON Schema"),
        (
            "payments.refund}]\n",
            "payments.refund, input_payload: {order_id: {$from: goal.input.order}, amount: 1}}]\n",
            "Did you mean",
        ),
    ],
)
def test_a_contract_that_breaks_a_rule_is_refused_with_its_place(projects, old, new, message):
    (file := projects.copy(STARTER) / "manifests/paying.yaml").write_text(PAYING)
    edit(file, old, new)

    fault = fault_of(file.parents[1])

    assert message in fault.message and "paying.yaml" in fault.path


@pytest.mark.parametrize(("pattern", "role"), [("consensus", "voter: judge"), ("parallel", "reviewer: judge")])
def test_an_n8n_agent_may_take_part_unless_langgraph_is_the_host(projects, pattern, role):
    folder = projects.copy(EXAMPLES / "patterns")
    (folder / "manifests/remote.yaml").write_text(REMOTE)
    edit(folder / f"manifests/{pattern}.yaml", role, role.replace("judge", "outside"))

    if pattern == "consensus":
        assert "hosted by LangGraph" in fault_of(folder).message
    else:
        assert "text.outside" in repr(next(e for e in load(folder).executors if e.capability == pattern).recipe)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("manifests/tools.yaml", "handlers.py:refund", "handlers.py:refnud", 'Did you mean "refund"'),
        ("manifests/tools.yaml", "kind: tool", "kind: tol", 'Did you mean "tool"'),
        (
            "manifests/tools.yaml",
            "handler: handlers.py:refund",
            'url: "${NO_SUCH_VARIABLE}"',
            "NO_SUCH_VARIABLE is not set",
        ),
        ("manifests/tools.yaml", "orders.lookup", "payments.refund", "is already in"),
        ("manifests/refund.yaml", "order.result.amount", "order.result.total", "never has a value"),
        ("manifests/policy.yaml", "decision: allow", "decision: alow", 'Did you mean "allow"'),
        ("handlers.py", "class Order", "1 / 0\nclass Order", "ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_project_is_named(projects, file, old, new, message):
    edit((folder := projects.copy(STARTER)) / file, old, new)

    assert message in fault_of(folder).message


def test_the_published_schemas_accept_the_examples_and_refuse_a_misspelling():
    manifest, plan = (jsonschema_rs.validator_for(schemas()[name]) for name in ("manifest.json", "plan.json"))
    for file in (*STARTER.glob("manifests/*"), *EXAMPLES.glob("*/manifests/*")):
        manifest.validate(read_file(file, Limits()).value)
    for file in (STARTER / "goal.yaml", *EXAMPLES.glob("*/plan.yaml")):
        plan.validate(read_file(file, Limits()).value)

    assert not manifest.is_valid({"manifest_version": 1, "kind": "app", "name": "a", "version": 1, "tennant": "b"})
    assert not plan.is_valid({"tasks": [{"task_id": "a"}]})


async def test_a_rule_about_a_participant_binds_the_contract_that_langgraph_hosts(acme, projects):
    await acme.serve(load(projects.copy(EXAMPLES / "patterns", acme)))
    rules = [
        {"rule_id": "w", "capability": "text.write", "decision": "block"},
        {"rule_id": "j", "capability": "text.judge", "decision": "require_approval"},
    ]
    await acme.admin.apply_policy({"policy_id": "p", "rules": rules})

    goals = [await acme.alice.run({"recipe": name, "input": {"text": "hi"}}) for name in ("iterative", "consensus")]

    assert [(goal.status, len(goal.approvals)) for goal in goals] == [
        ("blocked", 0),
        ("suspended", 1),
    ]


async def test_input_hash_gives_one_goal_under_any_key_and_to_any_task(acme, projects):
    (folder := projects.copy(STARTER, acme)).joinpath("manifests/paying.yaml").write_text(PAYING)
    await acme.serve(load(folder))
    asked = {"recipe": "paying", "version": 1, "input": {"order_id": 1}}

    goals = [await acme.alice.submit(asked, idempotency_key=key) for key in (None, "a", "b")]
    parent = await acme.alice.submit({"tasks": [task(name, "paying", input_payload=asked["input"]) for name in "ab"]})
    await acme.until(parent, lambda view: all(each.sub_goal_id for each in view.tasks))
    await acme.bob.approve((await acme.request(goals[0])).approval_id)

    parent = await acme.until(parent, lambda view: view.status == "completed")
    assert len({goal.goal_id for goal in goals} | {each.sub_goal_id for each in parent.tasks}) == 1


async def test_a_shared_sub_goal_is_cancelled_with_the_last_task_that_waits_for_it(acme, projects):
    (folder := projects.copy(STARTER, acme)).joinpath("manifests/paying.yaml").write_text(PAYING)
    await acme.serve(load(folder))
    plan = {"tasks": [task("a", "paying", input_payload={"order_id": 1})]}
    first, second = [
        await acme.until(await acme.alice.submit(plan), lambda view: view.tasks[0].sub_goal_id) for _ in range(2)
    ]
    shared = await acme.alice.wait(second.tasks[0].sub_goal_id)

    async def one_call_is_left():
        return len(await acme.rows("SELECT FROM runtime.shared_goal_calls")) == 1

    await acme.alice.cancel(first.goal_id)
    await eventually(one_call_is_left)
    assert (await acme.alice.goal(shared.goal_id)).status == "suspended"
    await acme.alice.cancel(second.goal_id)
    await acme.until(shared, lambda view: view.status == "cancelled")
