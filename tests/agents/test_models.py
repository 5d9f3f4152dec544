"""The providers' real client libraries, against a server that speaks each one's wire format."""

import json

import pytest
from langchain_openai import ChatOpenAI
from starlette.responses import JSONResponse

KEY = "sk-very-secret"
ARGUMENTS = {"order_id": 7}


def openai(first):
    call = {"id": "c", "type": "function", "function": {"name": "orders-lookup", "arguments": json.dumps(ARGUMENTS)}}
    message = (
        {"role": "assistant", "content": None, "tool_calls": [call]}
        if first
        else {"role": "assistant", "content": "done"}
    )
    usage = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}
    return {
        "id": "r",
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": usage,
    }


def anthropic(first):
    call = {"type": "tool_use", "id": "c", "name": "orders-lookup", "input": ARGUMENTS}
    content = [call if first else {"type": "text", "text": "done"}]
    usage = {"input_tokens": 11, "output_tokens": 3}
    return {
        "id": "r",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content,
        "stop_reason": "end_turn",
        "usage": usage,
    }


def ollama(first):
    said = (
        {"content": "", "tool_calls": [{"function": {"name": "orders-lookup", "arguments": ARGUMENTS}}]}
        if first
        else {"content": "done"}
    )
    return {
        "model": "m",
        "message": {"role": "assistant", **said},
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 11,
        "eval_count": 3,
    }


def options_for(provider, recorder):
    keyed = {} if provider is ollama else {"api_key": KEY, "max_retries": 0}
    return {"model": f"{provider.__name__}:m", "model_options": {"base_url": recorder.url, **keyed}}


def slow_down(*_):
    return JSONResponse({"error": {"type": "rate_limit_error", "message": "slow down"}}, 429)


@pytest.mark.parametrize("provider", [openai, anthropic, ollama])
async def test_a_named_model_calls_a_tool_through_a_rate_limit_while_air_gapped(desk, recorder, provider):
    answers = iter([slow_down(), JSONResponse(provider(first=True)), JSONResponse(provider(first=False))])
    recorder.answer = lambda path, body: next(answers)
    await desk.serve(**options_for(provider, recorder), deployment_mode="air-gapped")

    outcome = await desk.outcome(goal := await desk.run())

    assert (outcome.result, desk.calls) == ("done", [("lookup", 7)])
    assert outcome.execution_context["token_usage"] == {
        "input_tokens": 22,
        "output_tokens": 6,
        "model_calls": 3,
        "tool_calls": 1,
    }
    assert b"59.90" in recorder.requests[-1][2]
    assert KEY.encode() not in await desk.alice.export_audit(goal.goal_id)
    assert KEY not in str(await desk.alice.executors())


@pytest.mark.parametrize("provider", [openai, anthropic, ollama])
async def test_a_named_model_at_an_undeclared_host_is_refused_on_an_air_gapped_worker(desk, recorder, provider):
    await desk.serve(**options_for(provider, recorder), settings={"deployment_mode": "air-gapped", "local_hosts": []})

    (error,) = (await desk.outcome(await desk.run())).errors

    assert (error.code, "127.0.0.1" in error.message, recorder.requests) == ("AIR_GAP_VIOLATION", True, [])


@pytest.mark.parametrize(("status", "requests", "retryable"), [(429, 3, True), (401, 1, False)])
async def test_retries_are_bounded(desk, recorder, status, requests, retryable):
    recorder.answer = lambda path, body: JSONResponse({"error": {"message": "no"}}, status)
    await desk.serve(**options_for(openai, recorder))

    outcome = await desk.outcome(await desk.run())

    assert (outcome.status, len(recorder.requests), outcome.errors[0].retryable) == ("failure", requests, retryable)


async def test_arguments_that_are_not_json_are_sent_back(desk, recorder):
    broken = openai(first=True)
    broken["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = "{order"
    answers = iter([broken, openai(first=False)])
    recorder.answer = lambda path, body: JSONResponse(next(answers))
    await desk.serve(**options_for(openai, recorder))

    assert ((await desk.run()).status, desk.calls) == ("completed", [])
    assert b"they are not JSON" in recorder.requests[-1][2]


async def test_a_model_that_the_environment_points_at_langsmiths_gateway_is_refused(desk, recorder, monkeypatch):
    monkeypatch.setattr("synedrix.agents.models._gateways", set())
    monkeypatch.setenv("LANGSMITH_GATEWAY", recorder.url)
    monkeypatch.setenv("LANGSMITH_GATEWAY_API_KEY", KEY)
    await desk.serve(ChatOpenAI(model="m"))

    assert ((await desk.outcome(await desk.run())).errors[0].code, recorder.requests) == ("MODEL_REFUSED", [])
