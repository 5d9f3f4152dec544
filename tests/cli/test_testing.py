"""`synedrix.testing`, tried on the demo's app."""

from decimal import Decimal
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from synedrix import TaskError
from synedrix.demo import LEDGER, desk
from synedrix.testing import make_context
from synedrix.testing.runner import PlanRunner
from tests.cli.support import SIGN

REFUND = Path(desk.__file__).with_name("refund.yaml")
STUBS = {"demo.payments.refund": {"refund_id": "stubbed"}, "demo.mail.send": lambda to, text: {"notice_id": to}}


@pytest.fixture
def run_plan(stack, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNEDRIX_HOME", str(tmp_path))
    return PlanRunner(stack)


def test_the_demos_refund_is_written_once_for_each_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNEDRIX_HOME", str(tmp_path))
    first = make_context()
    retry = make_context(idempotency_key=first.idempotency_key, attempt=2)
    refunds = [desk.refund(ctx, 1042, Decimal("1.50")).refund_id for ctx in (first, make_context(), retry)]
    assert refunds == ["RF-0001", "RF-0002", "RF-0001"]
    assert len((tmp_path / LEDGER).read_text().splitlines()) == 2


async def test_a_stub_replaces_the_code_and_still_waits_for_its_approval(run_plan, tmp_path):
    waiting = await run_plan(REFUND, apps=[desk.app], stubs=STUBS)
    assert (waiting.status, waiting.task("refund").side_effect_class) == ("suspended", "irreversible")

    goal = await run_plan(REFUND, apps=[desk.app], stubs=STUBS, decisions={"refund": "approve"})
    assert goal.output == {"refund_id": "stubbed", "notice_id": "ada@example.com"}
    assert goal.tenant_id != waiting.tenant_id
    assert not (tmp_path / LEDGER).exists()


async def test_a_stub_must_keep_the_contract_of_what_it_replaces(run_plan):
    stubs = {"demo.fraud.score": {"score": "low"}, "demo.refunds.quote": TaskError("closed", "no prices today")}
    goal = await run_plan(REFUND, apps=[desk.app], stubs=stubs)
    assert goal.task("fraud").reason.code == "output_invalid"
    assert "no prices today" in goal.task("quote").reason.message


async def test_decisions_are_made_in_turn_by_as_many_people_as_it_takes(run_plan):
    pay = AsyncMock(return_value={"paid": True})
    two_people = SIGN | {"required_capability": "bank.pay", "approval": {"roles": ["finance"], "quorum": 2}}
    decisions = {
        "sign": [lambda reviewer, request: reviewer.edit(request.approval_id, {"sum": 4}), "approve"],
        "other": "reject",
    }
    plan = {"tasks": [two_people, SIGN | {"task_id": "other"}]}
    goal = await run_plan(plan, stubs={"bank.pay": pay}, decisions=decisions)
    pay.assert_awaited_once_with(sum=4)
    assert goal.task("other").reason.code == "approval_rejected"


async def test_a_policy_binds_the_run(run_plan):
    policy = {"policy_id": "freeze", "rules": [{"rule_id": "all", "capability": "demo.pay*", "decision": "block"}]}
    goal = await run_plan(REFUND, apps=[desk.app], policies=[policy])
    assert goal.task("refund").reason.code == "policy_blocked"


async def test_a_misspelt_stub_or_decision_is_an_error(run_plan):
    with pytest.raises(ValueError, match=r'Did you mean "demo\.payments\.refund"'):
        await run_plan(REFUND, apps=[desk.app], stubs={"demo.payment.refund": {}})
    with pytest.raises(ValueError, match='must be "approve"'):
        await run_plan(REFUND, decisions={"refund": "approved"})
