"""The specification's compliance checklist, a test for each line, on every topology and on graphs that users wrote."""

import base64

import pytest
from langchain_openai import ChatOpenAI
from langsmith.utils import get_env_var

from synedrix import Client
from synedrix.agents import Permission
from synedrix.domain.records import Outcome
from synedrix.testing import ToolCall
from tests.agents.desk import LOOKUP, MAIL, REFUND, told, turns
from tests.agents.servers import attributes
from tests.tenants import endings, eventually

LINEAGE = {"correlation_id": "corr-1", "causation_id": "cause-1", "invocation_id": "inv-1"}


async def invoke(client: Client, *tools, **more):
    return await client.invoke("sup-agt-001", {"question": "?"}, active_tool_set=tools, **LINEAGE | more)


def with_descendants(outcome):
    nested = map(Outcome.model_validate, outcome.execution_context["sub_workflow_outcomes"])
    return [outcome, *(each for child in nested for each in with_descendants(child))]


async def test_lineage_is_inherited_and_returned_unchanged(desk, topology):
    await desk.serve(turns(), topology)

    outcome = await invoke(desk.alice)

    assert {(each.correlation_id, each.causation_id) for each in with_descendants(outcome)} == {("corr-1", "cause-1")}
    goal = await desk.alice.goal(outcome.execution_context["goal_id"])
    assert {event.correlation_id for event in await desk.tenant.events(goal)} == {"corr-1"}
    assert (await desk.outcome(goal)) == outcome


async def test_the_callers_invocation_id_keys_every_tool_call(desk, topology):
    await desk.serve(turns(LOOKUP, MAIL), topology)

    await invoke(desk.alice, "tool:orders-lookup", "tool:mail-send")

    for view in ("agent_tool_call_records", "agent_tool_call_results"):
        rows = await desk.tenant.rows(f"SELECT invocation_id, hop_index FROM runtime.{view} ORDER BY 2")
        assert list(map(tuple, rows)) == [("inv-1", 1), ("inv-1", 2)]
    for table in ("agent_invocations", "agent_invocation_outcomes", "executions"):
        assert [row[0] for row in await desk.tenant.rows(f"SELECT invocation_id FROM runtime.{table}")] == ["inv-1"]


async def test_an_intent_row_comes_before_each_call_and_a_result_row_after(desk, topology):
    seen = []

    async def look(ctx, name):
        seen.append([(call.tool_id, call.status) for call in await desk.alice.tool_calls(ctx.goal_id)])

    desk.meanwhile = look
    await desk.serve(turns(LOOKUP, MAIL), topology)

    goal = await desk.run()

    assert seen == [[("tool:orders-lookup", None)], [("tool:orders-lookup", "success"), ("tool:mail-send", None)]]
    assert [call.status for call in await desk.alice.tool_calls(goal.goal_id)] == ["success", "success"]


async def test_only_the_active_tool_set_is_bound_and_any_other_call_is_refused(desk, topology):
    await desk.serve(model := turns(MAIL, LOOKUP), topology)

    goal = await desk.run(active_tool_set=["tool:orders-lookup"])

    assert {tuple(names) for names in model.offered} == {("orders-lookup",)}
    assert (goal.status, desk.calls) == ("completed", [("lookup", 7)])
    assert [e.payload["tool_id"] for e in await desk.events(goal, "agent.tool.unauthorized")] == ["tool:mail-send"]


async def test_every_write_passes_the_policy_guard_and_a_block_ends_the_agent(desk, topology):
    await desk.forbid("mail.send", when={"source": "input.text", "op": "eq", "value": "spam"})
    await desk.serve(turns(MAIL, ToolCall("mail.send", text="spam"), LOOKUP), topology)

    goal = await desk.run()

    assert (endings(goal), desk.calls) == ({"a": "blocked:policy_blocked"}, [("mail", "hello")])
    decisions = [e.payload for e in await desk.events(goal, "policy.decided") if e.payload["stage"] == "tool_call"]
    assert [decision["decision"] for decision in decisions] == ["allow", "block"]
    assert (await desk.outcome(goal)).status == "blocked"


async def test_a_person_is_reached_by_an_interrupt_and_no_answer_is_a_timeout(desk, topology):
    hurried = Permission(desk.tools[1], approval={"expires_in_ms": 200})
    await desk.serve(turns(REFUND, MAIL), topology, tools=[desk.tools[0], hurried, desk.tools[2]])

    goal = await desk.run()
    assert (goal.status, [x.status for x in goal.executions], desk.calls) == ("suspended", ["waiting"], [])
    await desk.decide(goal)
    goal = await desk.ended(goal)

    assert (endings(goal), desk.calls) == ({"a": "blocked:approval_expired"}, [("refund", 10)])
    assert [(a.kind, a.status) for a in goal.approvals] == [("tool_call", "approved"), ("tool_call", "expired")]
    assert [outcome.status for outcome in await desk.alice.outcomes(goal.goal_id)] == ["timeout"]


async def test_one_outcome_envelope_is_stored_and_announced_with_its_token_use(desk, topology):
    await desk.serve(turns(LOOKUP), topology)

    goal = await desk.run()

    (outcome,) = await desk.alice.outcomes(goal.goal_id)
    assert (outcome.status, outcome.result, outcome.errors) == ("success", "done", [])
    assert (outcome.source.type, outcome.source.id) == ("agent", "sup-agt-001")
    used, responses = outcome.execution_context["token_usage"], await desk.events(goal, "agent.model.responded")
    assert (used["model_calls"], used["tool_calls"]) == (len(responses), 1)
    assert used["input_tokens"] == sum(event.payload["input_tokens"] for event in responses) > 0
    assert [event.entity_id for event in await desk.events(goal, "os.outcome.succeeded")] == [outcome.outcome_id]


async def test_traces_go_to_langfuse_and_nothing_to_langsmith(desk, topology, recorder, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING"):
        monkeypatch.setenv(name, "true")
    for name in ("LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT"):
        monkeypatch.setenv(name, f"{recorder.url}/langsmith")
    get_env_var.cache_clear()
    langfuse = {"langfuse_url": recorder.url, "langfuse_public_key": "pk", "langfuse_secret_key": "sk"}
    await desk.serve(turns(REFUND), topology, langfuse)

    goal = await desk.decide(await desk.run())

    def kinds():
        return [attributes(span)["langfuse.observation.type"] for span in recorder.spans()]

    await eventually(lambda: kinds().count("agent") == 2)
    assert set(kinds()) == {"agent", "generation", "tool"}
    assert {span.trace_id.hex() for span in recorder.spans()} == {goal.correlation_id}
    assert {(path, headers["authorization"]) for path, headers, _ in recorder.requests} == {
        ("/api/public/otel/v1/traces", "Basic " + base64.b64encode(b"pk:sk").decode())
    }
    assert not any(b"Where is it" in body for *_, body in recorder.requests)


async def test_an_air_gapped_agent_uses_only_local_models(desk, topology, recorder):
    elsewhere = ChatOpenAI(model="m", base_url=recorder.url, api_key="k")
    await desk.serve(elsewhere, topology, {"local_hosts": ["llm.internal"]})

    outcome = await invoke(desk.alice, deployment_mode="air-gapped")

    assert (outcome.status, outcome.errors[0].code, recorder.requests) == ("failure", "AIR_GAP_VIOLATION", [])


async def test_the_audit_agent_is_never_a_tool(desk, topology):
    auditor = desk.app.function("os-agt-008.read")(lambda: None)
    with pytest.raises(ValueError, match="never a tool"):
        desk.declare(turns(), topology, tools=[*desk.tools, auditor])
    await desk.serve(model := turns(ToolCall("os-agt-008.read")), topology)

    goal = await desk.run()

    assert told(model)[0].startswith("Error")
    assert len(await desk.events(goal, "agent.tool.unauthorized")) == 1
