"""Forms, reminders and deputies, through the API."""

import pytest

from synedrix import Conflict, Forbidden, Refused
from synedrix.domain.audit.chain import verify
from synedrix.domain.values import decode
from tests.engine.lab import of_type, rule
from tests.plans.support import task
from tests.processes.support import form, receive
from tests.tenants import endings, eventually


async def test_only_a_fitting_answer_from_the_right_person_fills_a_form_in(lab):
    goal = await lab.run(form("rate", approval={"roles": ["finance"]}))
    request, finance = await lab.request(goal), await lab.client("fay", "finance")
    assert (goal.status, request.kind, request.form["question"]) == ("suspended", "task", "Which rate?")

    with pytest.raises(Forbidden):
        await lab.bob.answer(request.approval_id, {"vat": 19})
    with pytest.raises(Conflict, match="is a form"):
        await finance.approve(request.approval_id)
    with pytest.raises(Refused) as refusal:
        await finance.answer(request.approval_id, {"vat": "high"})
    for _ in range(2):
        assert (await finance.answer(request.approval_id, {"vat": 19})).answer == {"vat": 19}
    with pytest.raises(Conflict, match="another answer"):
        await finance.answer(request.approval_id, {"vat": 7})

    assert refusal.value.errors[0].path == "answer.vat"
    assert (await lab.settled(goal)).task("rate").result == {"answer": {"vat": 19}, "principal": "fay"}
    for field in ("answer", "form"):
        export = decode(await lab.admin.export_audit(goal.goal_id))
        export["approvals"][0][field] = {"vat": 0}
        assert [problem.code for problem in verify(export).problems] == ["approval_changed"]


async def test_a_form_that_loses_a_race_is_withdrawn_and_one_that_times_out_expires(lab):
    raced = await lab.submit(form("rate", race="r"), receive("paid", race="r"))
    await lab.alice.send("paid", "7")
    late = await lab.until(await lab.submit(form("rate", timeout_ms=50)), lambda view: view.status == "failed")

    assert [request.status for goal in (await lab.settled(raced), late) for request in goal.approvals] == [
        "withdrawn",
        "expired",
    ]
    assert endings(late) == {"rate": "failed:timeout"}


async def test_a_deputy_sees_and_decides_a_request_once_a_policy_has_escalated_it(lab):
    approval = {"roles": ["finance"], "remind_every_ms": 300, "escalate": [{"after_ms": 400, "roles": ["cfo"]}]}
    await lab.rules(rule("big", "require_approval", "pay", approval=approval))
    cfo, goal = await lab.client("cleo", "cfo"), await lab.run(task("a", "pay"))

    [request] = await eventually(cfo.approvals)
    await cfo.approve(request.approval_id)

    assert (await lab.settled(goal)).status == "completed"
    assert (request.deputies, len(lab.called("a"))) == ([["cfo"]], 1)
    events = await lab.events(goal)
    assert of_type(events, "approval.reminded") and len(of_type(events, "approval.escalated")) == 1
    assert (await lab.admin.policies())[-1].rules[0].approval.remind_every_ms == 300
