"""MCP and A2A against servers built on their official SDKs, and the HTTP invocation contract both ways."""

import json
import sys

import httpx
import mcp
import pytest
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from mcp.server import MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse

from synedrix import App
from synedrix.testing import ToolCall
from tests.agents.desk import LOOKUP, REFUND, told, turns
from tests.agents.servers import listening
from tests.plans.support import task
from tests.tenants import endings

CRM = {"find": "none", "erase": "irreversible", "export": "none"}


@pytest.fixture
async def crm(desk):
    server = MCPServer("crm", log_level="CRITICAL")

    @server.tool()
    def find(name: str) -> dict[str, int]:
        """A customer's number."""
        desk.calls.append(("find", name))
        return {"number": 2**53 + 1}

    @server.tool()
    def erase(number: int) -> str:
        desk.calls.append(("erase", number))
        if number < 0:
            raise ValueError("half done")
        return "erased"

    async with listening(server.streamable_http_app(stateless_http=True)) as url:
        desk.app.mcp_server("crm", f"{url}/mcp", tools=CRM)
        yield


async def test_mcp_tools_pass_the_gate_under_their_policy(desk, crm):
    calls = [ToolCall("crm.find", name="Zoë"), ToolCall("crm.export"), ToolCall("crm.erase", number=2**53 + 1)]
    await desk.serve(model := turns(*calls), tools=[], mcp_tool_policy={"crm": ["find", "erase"]})

    goal = await desk.run()
    assert desk.calls == [("find", "Zoë")]
    goal = await desk.decide(goal)

    assert (goal.status, desk.calls[1:]) == ("completed", [("erase", 2**53 + 1)])
    assert (model.offered[0], told(model)[0]) == (["crm-erase", "crm-find"], '{"number":9007199254740993}')
    assert len(await desk.events(goal, "agent.tool.unauthorized")) == 1


async def test_an_mcp_tool_is_a_capability_too_and_its_error_is_no_promise_that_nothing_happened(desk, crm):
    await desk.forbid("crm.erase", decision="allow")
    await desk.tenant.serve()
    inputs = {"bad": ("crm.erase", {"number": "x"}), "gone": ("crm.export", {}), "half": ("crm.erase", {"number": -1})}

    goal = await desk.alice.run(
        {"tasks": [task(name, what, input_payload=input) for name, (what, input) in inputs.items()]}
    )

    assert endings(goal) == {
        "bad": "failed:executor_error",
        "gone": "failed:executor_error",
        "half": "waiting_approval:outcome_unknown",
    }
    assert desk.calls == [("erase", -1)]


async def test_an_outside_tool_needs_its_policy_and_a_local_address(desk, crm):
    with pytest.raises(ValueError, match="tool:crm-find must be allowed by mcp_tool_policy"):
        desk.declare(turns(), tools=["crm.find"])
    await desk.serve(
        model := turns(), mcp_tool_policy={"crm": ["find"]}, deployment_mode="air-gapped", settings={"local_hosts": []}
    )

    assert ((await desk.outcome(await desk.run())).errors[0].code, model.requests) == ("AIR_GAP_VIOLATION", [])


class Courier(AgentExecutor):
    def __init__(self, heard):
        self.heard = heard

    async def execute(self, context, queue):
        self.heard.append(text := context.get_user_input())
        await queue.enqueue_event(job := new_task_from_user_message(context.message))
        updater = TaskUpdater(queue, job.id, job.context_id)
        if text == "decline":
            await updater.reject()
        else:
            await updater.add_artifact([new_text_part(f"booked: {text}")])
            await updater.complete()

    async def cancel(self, context, queue):
        raise NotImplementedError


def courier(heard, elsewhere=None):
    def courier_at(url):
        way = AgentInterface(url=elsewhere or url, protocol_binding="JSONRPC", protocol_version="1.0")
        card = AgentCard(
            name="Courier", description="Books pick-ups.", supported_interfaces=[way], capabilities=AgentCapabilities()
        )
        handler = DefaultRequestHandler(Courier(heard), InMemoryTaskStore(), card)
        return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])

    return listening(courier_at)


async def test_an_a2a_delegation_passes_the_gate_under_its_policy(desk):
    model = turns(ToolCall("courier.delegate", message="Monday"), ToolCall("courier.delegate", message="decline"))
    async with courier(heard := []) as url:
        desk.app.a2a_agent("courier", url, side_effect_class="high")
        with pytest.raises(ValueError, match="a2a_tool_policy"):
            desk.declare(model, tools=["courier.delegate"])
        await desk.serve(model, a2a_tool_policy=["courier"])
        goal = await desk.run()
        assert heard == []

        goal = await desk.decide(await desk.decide(goal))

    assert (goal.status, heard) == ("completed", ["Monday", "decline"])
    assert told(model) == ['{"text":"booked: Monday","data":[]}', "Error: delegation_rejected: the A2A agent declined"]


async def test_an_a2a_card_cannot_send_the_request_elsewhere(desk, recorder):
    async with courier([], elsewhere=recorder.url) as url:
        desk.app.a2a_agent("courier", url, side_effect_class="none", headers={"Authorization": "Bearer k"})
        await desk.tenant.serve()
        goal = await desk.alice.run({"tasks": [task("a", "courier.delegate", input_payload={"message": "x"})]})

    assert ("foreign_address" in goal.task("a").reason.message, recorder.requests) == (True, [])


REQUEST = {
    "correlation_id": "corr-1",
    "causation_id": "cause-1",
    "invocation_id": "inv-1",
    "agent_id": "sup-agt-001",
    "execution_pattern": "sequential",
    "deployment_mode": "self-hosted-hybrid",
    "active_tool_set": ["tool:payments-refund"],
    "input": {"question": {"$from": "stays.data"}},
}


@pytest.fixture
async def post(desk):
    key = await desk.tenant.key("n8n", "submitter")
    async with httpx.AsyncClient(
        base_url=desk.tenant.stack.api_url, headers={"Authorization": f"Bearer {key.api_key}"}, timeout=60
    ) as http:
        yield lambda **changes: http.post("/v1/invocations", json=REQUEST | changes)


async def test_a_served_invocation_waits_for_its_approval_and_a_repeat_starts_nothing(desk, post):
    await desk.serve(model := turns(REFUND))

    waiting = await post()
    await desk.bob.approve(*waiting.json()["approval_ids"])
    answers = [await post(), await post()]

    assert [r.status_code for r in (waiting, *answers, await post(input={}), await post(causation_id="x"))] == [
        202,
        200,
        200,
        409,
        409,
    ]
    assert answers[0].json() == answers[1].json()
    assert (answers[0].json()["result"], desk.calls) == ("done", [("refund", 10)])
    assert "stays.data" in model.requests[0][0].content


async def test_a_served_invocation_is_refused_with_the_field_or_blocked_with_an_envelope(desk, post):
    await desk.forbid("support")
    await desk.serve(turns())
    wrong = {
        "agent_id": "sup-agt-002",
        "execution_pattern": "consensus",
        "active_tool_set": ["tool:x-y"],
        "deployment_mode": "airgapped",
    }

    for field, value in wrong.items():
        refusal = await post(**{field: value})
        assert (refusal.status_code, refusal.json()["errors"][0]["path"]) == (422, field)
    outcome = (await post()).json()
    assert (outcome["status"], outcome["causation_id"], outcome["errors"][0]["code"]) == (
        "blocked",
        "cause-1",
        "policy_blocked",
    )


async def test_a_remote_agent_in_another_tenant_is_called_under_our_lineage(desk, new_tenant):
    await desk.serve(turns(LOOKUP, REFUND))
    key, caller = await desk.tenant.key("partner", "submitter"), await new_tenant()
    caller.app.remote_agent(
        "their.support",
        agent_id="sup-agt-001",
        url=f"{desk.tenant.stack.api_url}/v1/invocations",
        headers={"Authorization": f"Bearer {key.api_key}"},
        side_effect_class="low",
        runtime_engine="langgraph",
        tools=["tool:payments-refund"],
        remote_tenant=desk.tenant.id,
    )
    await caller.serve()

    ours = await caller.alice.submit({"tasks": [task("a", "their.support")]})
    await caller.until(ours, lambda view: view.executions[0].status == "waiting")
    theirs = await desk.decide((await desk.alice.goals()).items[0])
    ours = await caller.alice.wait(ours.goal_id)

    assert (ours.task("a").result, desk.calls) == ("done", [("refund", 10)])
    assert (theirs.correlation_id, theirs.executions[0].invocation_id) == (
        ours.correlation_id,
        ours.executions[0].invocation_id,
    )


def envelope(body, **changes):
    asked, now = json.loads(body), "2026-01-01T00:00:00Z"
    source = {"type": "agent", "id": asked["agent_id"], "version": "1"}
    lineage = {name: asked[name] for name in ("correlation_id", "causation_id")}
    rest = {
        "outcome_id": "o",
        "tenant_id": "theirs",
        "status": "success",
        "result": 1,
        "errors": [],
        "execution_context": {},
    }
    return JSONResponse(rest | lineage | {"source": source, "started_at": now, "completed_at": now} | changes)


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (envelope, "succeeded"),
        (lambda body: JSONResponse({"message": "Workflow got started"}), "waiting_approval:outcome_unknown"),
        (lambda body: envelope(body, correlation_id="minted"), "waiting_approval:outcome_unknown"),
        (lambda body: envelope(body, status="blocked"), "blocked:policy_blocked"),
        (lambda body: JSONResponse({}, 404), "failed:executor_error"),
    ],
)
async def test_only_a_valid_envelope_with_our_lineage_counts_as_a_remote_agents_success(desk, recorder, answer, ending):
    recorder.answer = lambda path, body: answer(body)
    desk.app.remote_agent(
        "support", agent_id="n8n-agt-001", url=recorder.url, side_effect_class="low", remote_tenant="theirs"
    )
    await desk.tenant.serve()

    assert (endings(await desk.run()), len(recorder.requests)) == ({"a": ending}, 1)


def test_a_cyclic_pattern_cannot_run_on_n8n():
    with pytest.raises(ValueError, match="needs runtime_engine"):
        App("a").remote_agent("x", agent_id="x", url="http://127.0.0.1", side_effect_class="none", pattern="consensus")


async def test_an_assistant_can_submit_and_inspect_but_not_approve_even_with_an_admins_key(desk):
    await desk.tenant.serve()
    env = {
        "SYNEDRIX_URL": desk.tenant.stack.api_url,
        "SYNEDRIX_API_KEY": (await desk.tenant.key("ai", "admin")).api_key,
    }
    plan = "tasks: [{task_id: a, required_capability: payments.refund, input_payload: {amount: 59.90}}]"

    async with mcp.Client(
        mcp.StdioServerParameters(command=sys.executable, args=["-m", "synedrix", "mcp"], env=env)
    ) as assistant:

        async def ask(name, **arguments):
            return (await assistant.call_tool(name, arguments)).content[0].text

        names = {tool.name for tool in (await assistant.list_tools()).tools}
        listed, refused = (
            await ask("list_capabilities"),
            await ask("validate_plan", plan=plan.replace("payments", "payment")),
        )
        goal_id = json.loads(await ask("submit_goal", plan=plan))["goal_id"]
        seen, why = (
            await ask("get_goal", goal_id=goal_id, wait_seconds=5),
            await ask("why", goal_id=goal_id, task_id="a"),
        )

    assert names == {"list_capabilities", "validate_plan", "submit_goal", "get_goal", "list_goals", "why"}
    assert "payments.refund" in listed and "unknown_capability" in refused and "approval_required" in why
    assert (json.loads(seen)["status"], '"amount":59.90' in seen, desk.calls) == ("suspended", True, [])
