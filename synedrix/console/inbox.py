"""The requests that wait for people, and answering one. Only a POST decides anything."""

from typing import Literal

from fastapi import APIRouter, Response

from synedrix.console.fields import Sheet
from synedrix.console.goals import Cursor, Id, Labels
from synedrix.console.rendering import page, see
from synedrix.console.visits import Visit, Visitor
from synedrix.domain.errors import Refused
from synedrix.domain.labels import write_labels
from synedrix.domain.messages import Answer, Decide, Edit, Resolve
from synedrix.domain.records import Approval
from synedrix.domain.statuses import ApprovalStatus
from synedrix.domain.values import Json, same
from synedrix.domain.values.documents import read_document
from synedrix.domain.values.forms import read_form
from synedrix.services.governance import approvals

router = APIRouter(prefix="/inbox")
Action = Literal["approve", "reject", "edit", "happened", "did-not-happen", "answer"]


@router.get("")
async def inbox(visit: Visitor, labels: Labels, status: ApprovalStatus = "pending", cursor: Cursor = None) -> Response:
    found = await approvals.list_approvals(visit.rt, visit.who, status, None, cursor, 25, labels=labels)
    return page(visit.request, "inbox", requests=found, status=status, label=write_labels(labels), cursor=cursor)


async def _show(visit: Visit, approval_id: str, typed: dict[str, str], refusal: Refused | None = None) -> Response:
    briefing = await approvals.brief(visit.rt, visit.who, approval_id)
    status, problems = (refusal.http_status, refusal.errors) if refusal else (200, [])
    sheet = Sheet(briefing.request.form["schema"]) if briefing.request.form else None
    beside, problems = sheet.place(problems) if sheet else ({}, problems)
    shown = {"briefing": briefing, "typed": typed, "sheet": sheet, "problems": problems, "beside": beside}
    return page(visit.request, "request", status, refused=bool(refusal), **shown)


@router.get("/{approval_id}")
async def request(visit: Visitor, approval_id: Id) -> Response:
    return await _show(visit, approval_id, {})


@router.post("/{approval_id}/{action}")
async def answer(visit: Visitor, approval_id: Id, action: Action) -> Response:
    form = await visit.form()
    try:
        return see("inbox", (await _act(visit, approval_id, action, form)).approval_id)
    except Refused as refusal:
        # What was typed comes back, so that a slip costs nothing.
        return await _show(visit, approval_id, form, refusal)


async def _act(visit: Visit, approval_id: str, action: Action, form: dict[str, str]) -> Approval:
    def value(name: str) -> Json:
        return read_document(form.get(name, "null").encode(), "json", visit.rt.settings).value

    asker, comment = (visit.rt, visit.who, approval_id), read_form(Decide, {"comment": form.get("comment")}).comment
    if action == "answer":
        asked = await approvals.get_approval(*asker)
        # The service refuses an answer to what is no form.
        given = Sheet(asked.form["schema"]).read(form, visit.rt.settings) if asked.form else None
        return await approvals.answer(*asker, Answer(answer=given, comment=comment))
    if action == "edit":
        return await approvals.edit(*asker, read_form(Edit, {"input": value("input"), "comment": comment}))
    if action == "approve" and "input" in form:
        asked = await approvals.get_approval(*asker)
        if not same(value("input"), asked.input):
            form["edited"] = "yes"
            raise Refused(
                "You have changed the input, and Approve would send the old one. Save the change, or undo it."
            )
    if action in ("approve", "reject"):
        return await approvals.decide(*asker, "approved" if action == "approve" else "rejected", comment)
    happened = action == "happened"
    result = value("result") if happened else None
    return await approvals.resolve(*asker, Resolve(happened=happened, result=result, comment=comment))
