"""Replies that are not whole, and requests that fail, wherever a model is asked."""

import json
import socket
from contextlib import suppress

import pytest
from langchain_core.messages import AIMessage
from starlette.responses import JSONResponse

from synedrix.agents.models import Model, may_pass
from synedrix.agents.planner import planner_of
from synedrix.agents.replies import fault_of
from synedrix.domain.errors import Refused
from synedrix.settings import Settings
from synedrix.testing import ScriptedModel
from tests.agents.desk import MAIL, TOPOLOGIES, saying, turns
from tests.agents.test_models import KEY, anthropic, ollama, openai, options_for, slow_down
from tests.agents.test_own_graphs import one_node

HALF = {"id": "1", "name": "mail-send", "args": {"text": "Dear"}}
CUT = AIMessage("", tool_calls=[HALF], response_metadata={"finish_reason": "length"})
NO_QUOTA = {"error": {"message": "Check your plan", "type": "insufficient_quota", "code": "insufficient_quota"}}


def chat(reason, **said):
    body = openai(first=False)
    body["choices"][0]["finish_reason"] = reason
    body["choices"][0]["message"] |= said
    return body


def responses(reason=None, content=None):
    text = {"type": "output_text", "text": "done", "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "content": [content or text]}
    ending = {"status": "incomplete", "incomplete_details": {"reason": reason}} if reason else {"status": "completed"}
    return {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": [message]} | ending


async def test_each_providers_way_of_saying_it_is_understood(recorder):
    cases = [
        (openai, chat("stop"), None),
        (openai, chat("length"), "REPLY_CUT_OFF"),
        (openai, chat("content_filter"), "REPLY_REFUSED"),
        (openai, chat("stop", refusal="No."), "REPLY_REFUSED"),
        (openai, responses(), None),
        (openai, responses("max_output_tokens"), "REPLY_CUT_OFF"),
        (openai, responses("content_filter"), "REPLY_REFUSED"),
        (openai, responses("max_messages"), "REPLY_INCOMPLETE"),
        (openai, responses(content={"type": "refusal", "refusal": "No."}), "REPLY_REFUSED"),
        (anthropic, anthropic(True) | {"stop_reason": "tool_use"}, None),
        (anthropic, anthropic(True) | {"stop_reason": "max_tokens"}, "REPLY_CUT_OFF"),
        (anthropic, anthropic(True) | {"stop_reason": "model_context_window_exceeded"}, "REPLY_CUT_OFF"),
        (anthropic, anthropic(False) | {"stop_reason": "refusal"}, "REPLY_REFUSED"),
        (ollama, ollama(True), None),
        (ollama, ollama(True) | {"done_reason": "length"}, "REPLY_CUT_OFF"),
    ]
    for provider, body, code in cases:
        recorder.answer = lambda *_, body=body: JSONResponse(body)
        name, options = options_for(provider, recorder).values()
        model = await Model(name, options | ({"use_responses_api": True} if "output" in body else {})).get()
        assert getattr(fault_of(await model.ainvoke("Hello")), "code", None) == code, body


@pytest.mark.parametrize(
    ("metadata", "code"),
    [
        ({"finish_reason": "MAX_TOKENS"}, "REPLY_CUT_OFF"),
        ({"finish_reason": "lengthlength"}, "REPLY_CUT_OFF"),
        ({"finish_reason": "SAFETY"}, "REPLY_REFUSED"),
        ({"prompt_feedback": {"block_reason": "PROHIBITED_CONTENT"}}, "REPLY_REFUSED"),
        ({"stopReason": "guardrail_intervened"}, "REPLY_REFUSED"),
        ({"finish_reason": "MALFORMED_FUNCTION_CALL"}, "REPLY_INCOMPLETE"),
        ({"finish_reason": "eos_token", "stop_reason": 128009, "prompt_feedback": {"block_reason": 0}}, None),
    ],
)
def test_the_reasons_of_other_providers(metadata, code):
    assert getattr(fault_of(AIMessage("x", response_metadata=metadata)), "code", None) == code


def declare(desk, name, model, topology="loop", **options):
    shape = TOPOLOGIES[topology](model, desk.tools) | options
    desk.app.agent(name, agent_id=name, decision_scope="execute", tools=desk.tools, **shape)


async def outcomes_of(desk, names):
    await desk.tenant.serve(model_retry_seconds=0.01)
    return {name: await desk.outcome(await desk.run(required_capability=name)) for name in names}


async def test_no_call_of_a_reply_that_was_cut_off_runs(desk):
    for name in TOPOLOGIES:
        declare(desk, name, turns(CUT), name)

    outcomes = await outcomes_of(desk, TOPOLOGIES)

    assert desk.calls == []
    for name in ("consensus", "hierarchical"):
        assert "REPLY_CUT_OFF" in str(outcomes.pop(name).execution_context["sub_workflow_outcomes"])
    for outcome in outcomes.values():
        assert [(error.code, error.retryable) for error in outcome.errors] == [("REPLY_CUT_OFF", False)]
        assert outcome.execution_context["token_usage"]["output_tokens"] > 0


async def test_a_node_may_ask_again_but_not_go_on_without_a_whole_reply(desk):
    async def falls_back(state, model, tools):
        return {"messages": [await model.with_fallbacks([saying("whole")]).ainvoke("Hello")]}

    async def goes_on(state, model, tools):
        with suppress(Exception):
            async for _ in model.astream("Hello"):
                pass

    for node in (falls_back, goes_on):
        declare(desk, node.__name__, saying(CUT), graph=one_node(node))

    again, on = (await outcomes_of(desk, ["falls_back", "goes_on"])).values()

    assert (again.result, [error.code for error in on.errors]) == ("whole", ["REPLY_CUT_OFF"])


async def test_an_outage_is_outlasted_and_a_spent_quota_is_not_tried_again(desk, recorder):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        model = await Model("ollama:m", {"base_url": f"http://127.0.0.1:{unserved.getsockname()[1]}"}).get()
        with pytest.raises(Exception, match="onnect") as down:
            await model.ainvoke("Hello")
    assert may_pass(down.value)
    recorder.answer = lambda *_: JSONResponse(NO_QUOTA, 429)
    shapes, names = ("loop", "own", "prebuilt"), []
    for shape in shapes:
        declare(desk, f"blip-{shape}", ScriptedModel([down.value, MAIL, down.value, down.value, "done"]), shape)
        declare(desk, f"down-{shape}", saying(down.value), shape)
        declare(desk, f"poor-{shape}", "openai:m", shape, model_options={"base_url": recorder.url, "api_key": KEY})
        names += [f"{kind}-{shape}" for kind in ("blip", "down", "poor")]

    outcomes = (await outcomes_of(desk, names)).values()

    seen = [([e.retryable for e in o.errors], o.execution_context["token_usage"]["model_calls"]) for o in outcomes]
    assert seen == [([], 5), ([True], 3), ([False], 1)] * 3
    assert (len(desk.calls), len(recorder.requests)) == (3, 3)


@pytest.mark.parametrize(
    ("last", "cause"),
    [(JSONResponse(chat("length")), "cut off"), (JSONResponse(NO_QUOTA, 429), "no quota")],
)
async def test_the_planner_outlasts_a_rate_limit_and_names_what_will_not_pass(recorder, last, cause):
    answers = iter([slow_down(), last])
    recorder.answer = lambda *_: next(answers)
    options = json.dumps({"base_url": recorder.url, "api_key": KEY})
    settings = Settings.model_construct(planner_model="openai:m", planner_options=options, model_retry_seconds=0.01)

    with pytest.raises(Refused) as refusal:
        await planner_of(settings).ask([("user", "Plan")])

    (problem,) = refusal.value.errors
    assert (problem.code, cause in problem.message, len(recorder.requests)) == ("planning_failed", True, 2)
