"""The route by which another orchestrator, such as n8n, invokes an agent."""

from fastapi import APIRouter, Response

from synedrix.api.wire import Caller, Wait, answer, body
from synedrix.domain.agents import InvocationRequest, Unfinished
from synedrix.domain.records import Outcome
from synedrix.services import invocations

router = APIRouter(prefix="/v1", tags=["agents"])


@router.post(
    "/invocations",
    response_model=Outcome,
    openapi_extra=body(InvocationRequest),
    responses={202: {"model": Unfinished, "description": "Not ended yet. Send the same request again"}},
)
async def invoke(call: Caller, wait: Wait = 50) -> Response:
    """Run an agent as a goal with one task, under the caller's lineage ids."""
    found = await invocations.invoke(call.rt, call.who, await call.form(InvocationRequest, "submitter"), wait)
    return answer(found, 202 if isinstance(found, Unfinished) else 200)
