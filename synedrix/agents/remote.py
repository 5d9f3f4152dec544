"""Calling an agent in another system by the HTTP invocation contract."""

from itertools import islice
from typing import Any

import httpx
import msgspec
from pydantic import ValidationError

from synedrix.agents.sources import Endpoint, check_reach, is_air_gapped, unreachable
from synedrix.domain.agents import AgentDeclaration
from synedrix.domain.records import Outcome
from synedrix.domain.values import Json, decode, encode
from synedrix.domain.work import Report
from synedrix.executors.answers import Concluded, Partial, TaskError, Wait
from synedrix.executors.calls import error
from synedrix.executors.context import Context
from synedrix.executors.results import Unstorable, storable
from synedrix.executors.signatures import CONTEXT_KEY

_ASK_AGAIN_SECONDS = (1, 2, 5, 15, 60)
_NOTHING_BEGAN = (401, 403, 404, 405, 413, 422)


class NoOutcome(Exception):
    """Not a `TaskError`: the other side may have done the work."""


class RemoteAgent:
    def __init__(self, declaration: AgentDeclaration, endpoint: Endpoint) -> None:
        self._declaration, self._endpoint = declaration, endpoint

    async def run(self, /, **input: Any) -> Any:
        ctx: Context = input.pop(CONTEXT_KEY)
        assert ctx._seat and ctx._seat.work.invocation
        invocation = ctx._seat.work.invocation
        check_reach(ctx, "the remote agent", self._endpoint.url)
        request = {
            "correlation_id": ctx.correlation_id,
            "causation_id": invocation.causation_id,
            "invocation_id": invocation.invocation_id,
            "agent_id": self._declaration.agent_id,
            "execution_pattern": self._declaration.execution_pattern,
            "deployment_mode": "air-gapped" if is_air_gapped(ctx) else invocation.deployment_mode,
            "active_tool_set": invocation.active_tool_set,
            "input": input,
        }
        asked_before = int(ctx.wait_token or 0)
        try:
            status, body = await self._post(request, ctx._seat.runner.settings.max_plan_bytes)
        except (httpx.ConnectError, httpx.ConnectTimeout) as failure:
            if not asked_before:
                raise unreachable("the remote agent", failure) from None
            status, body = 202, b""
        except httpx.HTTPError as failure:
            raise NoOutcome(f"the call ended with {type(failure).__name__}") from None
        if status == 202:
            seconds = _ASK_AGAIN_SECONDS[min(asked_before, len(_ASK_AGAIN_SECONDS) - 1)]
            raise Wait(seconds=seconds, token=str(asked_before + 1))
        if status in _NOTHING_BEGAN and not asked_before:
            raise TaskError("invocation_refused", f"the remote agent answered {status}")
        return _adopt(_read(status, body, request), ctx)

    async def _post(self, request: Json, most_bytes: int) -> tuple[int, bytes]:
        headers, body = {**self._endpoint.headers, "Content-Type": "application/json"}, bytearray()
        async with (
            httpx.AsyncClient(timeout=httpx.Timeout(None, connect=10)) as http,
            http.stream("POST", self._endpoint.url, content=encode(request), headers=headers) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > most_bytes:
                    raise NoOutcome(f"the answer is larger than the limit of {most_bytes:,} bytes")
        return response.status_code, bytes(body)


def _read(status: int, body: bytes, request: Json) -> Outcome:
    """n8n answers 200 even when its workflow never reached its end, so only a valid envelope counts."""
    try:
        outcome = Outcome.model_validate(decode(body))
    except (msgspec.DecodeError, ValidationError, UnicodeDecodeError):
        raise NoOutcome(f"the remote agent answered {status}, and not with an Outcome Envelope") from None
    theirs = (outcome.source.type, outcome.source.id, outcome.correlation_id, outcome.causation_id)
    if theirs != ("agent", request["agent_id"], request["correlation_id"], request["causation_id"]):
        raise NoOutcome("the outcome has another source or lineage than was asked for")
    return outcome


def _adopt(outcome: Outcome, ctx: Context) -> Any:
    assert ctx._seat
    limits = ctx._seat.runner.settings
    try:
        ctx._notes["sub_workflow_outcomes"] = storable(
            [outcome], "outcome", limits.max_plan_bytes, limits.max_value_depth
        )
    except Unstorable as flaw:
        raise NoOutcome(str(flaw)) from None
    if outcome.status == "success":
        return outcome.result
    if outcome.status == "partial":
        return Partial(outcome.result, [TaskError(e.code, e.message, e.retryable) for e in outcome.errors])
    errors = [error(e.code, e.message, e.retryable) for e in islice(outcome.errors, 100)]
    # A block ends the task for good, so there is no second call to guard against.
    no_effect = outcome.status in ("skipped", "blocked")
    raise Concluded(
        Report(status=outcome.status, errors=errors or [error(outcome.status, "no reason given")], no_effect=no_effect)
    )
