import asyncio

from tests.plans.support import task
from tests.tenants import endings


async def test_a1_ten_approvals_at_once_are_one_decision_and_leave_the_next_gate_open(acme):
    calls = []

    @acme.app.tool("pay", side_effect_class="irreversible")
    def pay(step: int) -> None:
        calls.append(step)

    await acme.serve()
    first = task("first", "pay", input_payload={"step": 1})
    second = task("second", "pay", input_payload={"step": 2}, requires=["first"])
    goal = await acme.alice.run({"tasks": [first, second]})
    [request] = goal.approvals

    answers = await asyncio.gather(*(acme.bob.approve(request.approval_id) for _ in range(10)))

    assert all(answer == answers[0] for answer in answers)
    assert (answers[0].status, len(answers[0].votes)) == ("approved", 1)
    goal = await acme.alice.wait(goal.goal_id)
    assert endings(goal) == {"first": "succeeded", "second": "waiting_approval:approval_required"}
    assert calls == [1]
    assert (await acme.admin.verify_audit(goal.goal_id)).problems == []
