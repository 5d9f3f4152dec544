"""Calling an agent or a workflow in another system. Only a valid Outcome Envelope counts as its answer."""

from typing import Any

import httpx
import msgspec
from pydantic import ValidationError

from synedrix.agents.sources import check_reach, is_air_gapped, unreachable
from synedrix.domain.agents.peers import AWAITS_CALLBACK, mismatch, report_of
from synedrix.domain.errors import show_path
from synedrix.domain.records import Outcome
from synedrix.domain.registry.catalog import Executor
from synedrix.domain.values import Json, decode, encode
from synedrix.sdk.answers import Concluded, Partial, TaskError, Wait
from synedrix.sdk.context import Context, host_of, note_sub_outcomes
from synedrix.sdk.results import Unstorable
from synedrix.sdk.signatures import CONTEXT_KEY
from synedrix.sdk.sources import Endpoint

_ASK_AGAIN_SECONDS = (1, 2, 5, 15, 60)
_NOTHING_BEGAN = (401, 403, 404, 405, 413, 422)


class NoOutcome(Exception):
    """Not a `TaskError`: the other side may have done the work."""


class Remote:
    def __init__(self, endpoint: Endpoint, tenant: str | None, *, any_tenant: bool = False) -> None:
        """`tenant` is the one that its outcomes name, if that is not the goal's own."""
        self._endpoint, self._tenant, self._any_tenant = endpoint, tenant, any_tenant

    async def run(self, /, **input: Any) -> Any:
        ctx: Context = input.pop(CONTEXT_KEY)
        executor = host_of(ctx).binding(host_of(ctx).work.executor).executor
        what, request = f"the remote {executor.type}", _request(ctx, executor, input)
        if ctx.wait_token == AWAITS_CALLBACK:
            raise NoOutcome(f"{what} did not call back in time")
        check_reach(ctx, what, self._endpoint.url)
        asked_before = int(ctx.wait_token or 0)
        try:
            status, body = await self._post(request, ctx.tenant_id, host_of(ctx).settings.max_plan_bytes)
        except (httpx.ConnectError, httpx.ConnectTimeout) as failure:
            if not asked_before:
                raise unreachable(what, failure) from None
            status, body = 202, b""
        except httpx.HTTPError as failure:
            raise NoOutcome(f"the call ended with {type(failure).__name__}") from None
        if status in _NOTHING_BEGAN and not asked_before:
            raise TaskError("invocation_refused", f"{what} answered {status}")
        try:
            outcome = Outcome.model_validate(decode(body))
        except (msgspec.DecodeError, ValidationError, UnicodeDecodeError) as fault:
            if executor.callback_ms and 200 <= status < 300:
                raise Wait(seconds=executor.callback_ms / 1000, token=AWAITS_CALLBACK) from None
            # Only the invocation contract promises that asking again starts nothing.
            if status == 202 and executor.agent:
                seconds = _ASK_AGAIN_SECONDS[min(asked_before, len(_ASK_AGAIN_SECONDS) - 1)]
                raise Wait(seconds=seconds, token=str(asked_before + 1)) from None
            # n8n answers 200 even when its workflow never reached its end.
            first = fault.errors()[0] if isinstance(fault, ValidationError) else None
            why = f"{show_path(first['loc']) or 'the body'}: {first['msg']}" if first else "it is not JSON"
            raise NoOutcome(f"{what} answered {status}, and not with an Outcome Envelope ({why})") from None
        tenant = outcome.tenant_id if self._any_tenant else self._tenant or ctx.tenant_id
        if wrong := mismatch(outcome, executor.ref, tenant, ctx.correlation_id, request["causation_id"]):
            cure = ". If it rightly answers as another tenant, declare that as remote_tenant"
            raise NoOutcome(wrong + (cure if outcome.tenant_id != tenant and not executor.callback_ms else ""))
        return _adopt(outcome, ctx)

    async def _post(self, request: Json, tenant_id: str, most_bytes: int) -> tuple[int, bytes]:
        # In a header, because a server of the invocation contract refuses a field that it does not know.
        headers = {**self._endpoint.headers, "Content-Type": "application/json", "Synedrix-Tenant-Id": tenant_id}
        body = bytearray()
        async with (
            httpx.AsyncClient(timeout=httpx.Timeout(None, connect=10)) as http,
            http.stream("POST", self._endpoint.url, content=encode(request), headers=headers) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > most_bytes:
                    raise NoOutcome(f"the answer is larger than the limit of {most_bytes:,} bytes")
        return response.status_code, bytes(body)


def _request(ctx: Context, executor: Executor, input: Json) -> Json:
    execution_id, invocation = host_of(ctx).lease.execution_id, host_of(ctx).work.invocation
    request = {"correlation_id": ctx.correlation_id, "input": input}
    request |= {"callback_path": f"/v1/callbacks/{execution_id}"} if executor.callback_ms else {}
    if not (executor.agent and invocation):
        named = {"workflow_id": executor.id, "tenant_id": ctx.tenant_id, "idempotency_key": ctx.idempotency_key}
        return request | named | {"causation_id": execution_id}
    return request | {
        "causation_id": invocation.causation_id,
        "invocation_id": invocation.invocation_id,
        "agent_id": executor.id,
        "execution_pattern": executor.agent.execution_pattern,
        "deployment_mode": "air-gapped" if is_air_gapped(ctx) else invocation.deployment_mode,
        "active_tool_set": invocation.active_tool_set,
    }


def _adopt(outcome: Outcome, ctx: Context) -> Any:
    try:
        note_sub_outcomes(ctx, [outcome])
    except Unstorable as flaw:
        raise NoOutcome(str(flaw)) from None
    if outcome.status == "success":
        return outcome.result
    if outcome.status == "partial":
        return Partial(outcome.result, [TaskError(e.code, e.message, e.retryable) for e in outcome.errors])
    raise Concluded(report_of(outcome))
