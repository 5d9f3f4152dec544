"""A goal that leaves every usual kind of record behind."""

from decimal import Decimal

from tests.plans.support import task

ODD_VALUES = {
    "price": Decimal("19.90"),
    "tiny": Decimal("1E-30"),
    "huge": Decimal("1.5E+300"),
    "long": Decimal("0.1234567890123456789012345678901234567890"),
    "big": 2**200 + 1,
    "text": 'Zoë 東京 🙂 \u2028 "\\ \x01\x7f',
    "é": {"z": [None, True, {}], "a": []},
}


def plan(*, mended):
    look = task("look", input_payload={"all": {"$from": "goal.input"}})
    pay = task("支払", side_effect_class="high", input_payload={"all": {"$from": "look.result.all"}})
    ship = task("ship", "core.echo" if mended else "core.fail", requires=["支払"])
    pay["approval"] = {"expires_in_ms": 3_600_000}
    return {"purpose": "Prüfung", "tasks": [look, pay, ship], "output": {"$from": "支払.result.all"}}


async def eventful_goal(tenant):
    """An approved effect, a failure, and a replan that mends it."""
    goal = await tenant.alice.run(plan(mended=False), input=ODD_VALUES)
    await tenant.bob.approve(goal.approvals[0].approval_id, comment="gut ✓")
    assert (await tenant.alice.wait(goal.goal_id)).status == "failed"
    await tenant.alice.replan(goal.goal_id, plan(mended=True), trigger="recoverable_failure", reason="déjà vu")
    goal = await tenant.alice.wait(goal.goal_id)
    assert goal.status == "completed"
    return goal
