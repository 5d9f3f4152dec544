"""Routes for approvals."""

from typing import Literal

from fastapi import APIRouter, Response

from synedrix.api.wire import Caller, Cursor, Id, Labels, Limit, answer, body, known_id
from synedrix.domain.messages import Answer, Decide, Edit, Page, Resolve
from synedrix.domain.records import Approval
from synedrix.domain.statuses import ApprovalStatus
from synedrix.services.governance import approvals

router = APIRouter(prefix="/v1/approvals", tags=["approvals"])


@router.get("", response_model=Page[Approval])
async def list_approvals(
    call: Caller,
    labels: Labels,
    status: ApprovalStatus | Literal["any"] = "pending",
    goal_id: Cursor = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Response:
    """Oldest goal first."""
    wanted = None if status == "any" else status
    return answer(await approvals.list_approvals(call.rt, call.who, wanted, goal_id, cursor, limit, labels=labels))


@router.get("/{approval_id}", response_model=Approval)
async def get_approval(call: Caller, approval_id: Id) -> Response:
    return answer(await approvals.get_approval(call.rt, call.who, known_id(approval_id, "approval")))


@router.post("/{approval_id}/approve", response_model=Approval, openapi_extra=body(Decide, required=False))
async def approve(call: Caller, approval_id: Id) -> Response:
    """One vote. The request stays `pending` until every quorum is met."""
    comment = (await call.form(Decide)).comment
    return answer(await approvals.decide(call.rt, call.who, known_id(approval_id, "approval"), "approved", comment))


@router.post("/{approval_id}/reject", response_model=Approval, openapi_extra=body(Decide, required=False))
async def reject(call: Caller, approval_id: Id) -> Response:
    comment = (await call.form(Decide)).comment
    return answer(await approvals.decide(call.rt, call.who, known_id(approval_id, "approval"), "rejected", comment))


@router.post("/{approval_id}/edit", response_model=Approval, openapi_extra=body(Edit))
async def edit(call: Caller, approval_id: Id) -> Response:
    """Replace the input. Answers with the new request, which needs at least the approvals of this one."""
    return answer(await approvals.edit(call.rt, call.who, known_id(approval_id, "approval"), await call.form(Edit)))


@router.post("/{approval_id}/resolve", response_model=Approval, openapi_extra=body(Resolve))
async def resolve(call: Caller, approval_id: Id) -> Response:
    """Say whether an effect with an unknown outcome happened."""
    return answer(
        await approvals.resolve(call.rt, call.who, known_id(approval_id, "approval"), await call.form(Resolve))
    )


@router.post("/{approval_id}/answer", response_model=Approval, openapi_extra=body(Answer))
async def answer_form(call: Caller, approval_id: Id) -> Response:
    """Fill in a request that has a `form`. An answer that breaks its schema is refused."""
    return answer(await approvals.answer(call.rt, call.who, known_id(approval_id, "approval"), await call.form(Answer)))
