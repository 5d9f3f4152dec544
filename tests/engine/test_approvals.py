import asyncio

import pytest

from synedrix import Conflict, Forbidden, Refused
from synedrix.domain.governance import reviews
from synedrix.domain.governance.principals import Principal
from synedrix.domain.scheduling.transport import Wake
from synedrix.domain.values import decode
from tests.engine.histories import described, ended, handle_of
from tests.engine.lab import of_type, rule
from tests.plans.support import cond, ref, task
from tests.tenants import endings, eventually

PAY = task("pay", "pay", input_payload={"amount": 50})
WAITING = "waiting_approval:approval_required"


async def test_a1_ten_approvals_at_once_are_one_decision_and_leave_the_next_gate_open(lab):
    goal = await lab.run(task("first", "pay"), task("second", "pay", requires=["first"]))
    [request] = goal.approvals

    answers = await asyncio.gather(*(lab.bob.approve(request.approval_id) for _ in range(10)))

    assert all(answer == answers[0] for answer in answers)
    assert (answers[0].status, len(answers[0].votes)) == ("approved", 1)
    assert endings(await lab.settled(goal)) == {"first": "succeeded", "second": WAITING}
    assert [call.ctx.task_id for call in lab.calls] == ["first"]


async def test_a2_of_an_approval_and_a_rejection_at_once_one_wins_and_the_other_conflicts(lab):
    carol = await lab.client("carol", "approver")
    goal = await lab.run(*(task(f"pay{number}", "pay") for number in range(6)))

    for number, request in enumerate(goal.approvals):
        votes = [lab.bob.approve(request.approval_id), carol.reject(request.approval_id)]
        answers = await asyncio.gather(*votes[:: (-1) ** number], return_exceptions=True)
        [winner] = [answer for answer in answers if not isinstance(answer, Conflict)]
        assert [vote.decision for vote in winner.votes] == [winner.status]

    goal = await lab.settled(goal)
    for request in goal.approvals:
        outcome = (request.status, endings(goal)[request.task_id], len(lab.called(request.task_id)))
        assert outcome in [("approved", "succeeded", 1), ("rejected", "blocked:approval_rejected", 0)]


async def test_a3_an_approval_given_while_no_worker_runs_takes_effect_when_one_returns(acme):
    calls = []
    acme.app.tool("pay", side_effect_class="irreversible")(lambda amount: calls.append(amount))
    async with acme.worker():
        goal = await acme.alice.run({"tasks": [PAY]})

    assert (await acme.bob.approve(goal.approvals[0].approval_id)).status == "approved"
    assert calls == []

    await acme.serve()
    assert (await acme.alice.wait(goal.goal_id)).status == "completed"
    assert calls == [50]


async def test_a3_an_approval_after_the_workflow_has_ended_starts_a_new_run(lab, temporal):
    goal = await lab.run(PAY)
    handle = handle_of(temporal, goal, lab.app)
    first = await ended(handle)
    assert await handle.result() == "suspended"

    assert (await lab.approve(goal)).status == "completed"
    assert (await handle.describe()).run_id != first.run_id
    assert len(lab.calls) == 1


async def test_a3_an_approval_whose_signal_is_never_sent_is_found_by_the_sweeper(lab, rt, temporal):
    goal = await lab.run(PAY)
    handle = handle_of(temporal, goal, lab.app)
    await eventually(lambda: described(handle))
    await handle.terminate()
    bob = Principal("bob", lab.id, frozenset({"approver"}))

    def vote(step):
        task = step.state.tasks["pay"]
        reviews.vote(step, task, task.call, bob, "approved", None)

    await rt.ledger.change(lab.id, goal.goal_id, vote)

    assert (await lab.settled(goal)).status == "completed"
    assert len(lab.calls) == 1


async def test_a4_an_approval_in_time_stands_after_the_expiry_time(lab):
    expired = asyncio.Event()
    lab.scripts["pay"] = lambda _: expired.wait()
    # The other request expires no sooner, so it tells when the time has passed.
    soon = {"expires_in_ms": 2500}
    goal = await lab.run(PAY | {"approval": soon}, task("clock", approval=soon, optional=True))

    request = await lab.bob.approve((await lab.request(goal, "pay")).approval_id)
    await lab.until(goal, lambda goal: goal.task("clock").status == "blocked")
    expired.set()

    assert endings(await lab.settled(goal)) == {"pay": "succeeded", "clock": "blocked:approval_expired"}
    assert await lab.bob.approve(request.approval_id) == request
    assert len(lab.calls) == 1


async def test_a4_an_approval_after_expiry_is_refused_whether_or_not_a_timer_has_fired(lab):
    goal = await lab.submit(PAY | {"approval": {"expires_in_ms": 1}}, task("notify", "mail", requires=["pay"]))

    with pytest.raises(Conflict, match="expired"):
        await lab.bob.approve(goal.approvals[0].approval_id)

    goal = await lab.settled(goal)
    assert endings(goal) == {"pay": "blocked:approval_expired", "notify": "blocked:upstream_blocked"}
    assert (goal.status, goal.approvals[0].status, lab.calls) == ("blocked", "expired", [])


async def test_a5_cancelling_withdraws_the_request_and_a_later_approval_is_refused(lab):
    goal = await lab.run(PAY, task("notify", "mail", after=["pay"]))
    await lab.alice.cancel(goal.goal_id)

    with pytest.raises(Conflict, match="withdrawn"):
        await lab.bob.approve(goal.approvals[0].approval_id)

    goal = await lab.settled(goal)
    assert (goal.status, goal.approvals[0].status, goal.executions, lab.calls) == ("cancelled", "withdrawn", [], [])


async def test_a6_an_edit_is_judged_by_policy_and_both_inputs_stay_on_record(lab):
    await lab.rules(rule("ceiling", "block", "pay", when=cond("input.amount", "gt", 100)))
    goal = await lab.run(PAY)
    [first] = goal.approvals

    with pytest.raises(Refused) as refusal:
        await lab.bob.edit(first.approval_id, {"amount": 5000})
    assert refusal.value.errors[0].code == "policy_blocked"
    second = await lab.bob.edit(first.approval_id, {"amount": 60})
    assert (second.status, second.input, lab.calls) == ("pending", {"amount": 60}, [])
    goal = await lab.approve(goal)

    assert (goal.status, goal.graph.replan_trigger) == ("completed", "reviewer_request")
    assert lab.inputs("pay") == [{"amount": 60}]
    record = decode(await lab.admin.export_audit(goal.goal_id))
    assert [(a["input"]["amount"], a["status"]) for a in record["approvals"]] == [(50, "withdrawn"), (60, "approved")]
    assert len(of_type(await lab.events(goal), "approval.edit_refused")) == 1


async def test_a7_a_signal_with_no_stored_decision_approves_nothing(lab, temporal):
    # The running task keeps the workflow open for the signals.
    signalled = asyncio.Event()
    lab.scripts["busy"] = lambda _: signalled.wait()
    goal = await lab.submit(PAY, task("busy", "work"))
    await eventually(lambda: lab.calls)
    handle = handle_of(temporal, goal, lab.app)

    for tenant_id in ("someone-else", lab.id):
        await handle.signal("approval", Wake(tenant_id, goal.approvals[0].approval_id))
    signalled.set()
    await ended(handle)

    goal = await lab.settled(goal)
    assert endings(goal) == {"pay": WAITING, "busy": "succeeded"}
    assert (goal.approvals[0].status, goal.approvals[0].votes, lab.called("pay")) == ("pending", [], [])


async def test_a9_a_rejected_optional_check_blocks_the_deletion_after_it_and_sends_the_notice(lab):
    rejected = cond("legal.reason.code", "eq", "approval_rejected")
    goal = await lab.run(
        task("legal", approval_mode="hitl", optional=True),
        task("delete", "mail", after=["legal"]),
        task("notice", "mail", when=rejected, input_payload={"text": ref("legal.reason.message")}),
    )

    await lab.bob.reject(goal.approvals[0].approval_id, comment="under litigation hold")

    assert endings(await lab.settled(goal)) == {
        "legal": "blocked:approval_rejected",
        "delete": "blocked:upstream_blocked",
        "notice": "succeeded",
    }
    assert [(call.ctx.task_id, call.input) for call in lab.calls] == [("notice", {"text": "under litigation hold"})]


async def test_a_quorum_counts_distinct_principals_with_the_role(lab):
    dana, dana_again, erik = [await lab.client(name, "finance") for name in ("dana", "dana", "erik")]
    goal = await lab.run(PAY | {"approval": {"roles": ["finance", "treasury"], "quorum": 2}})
    request_id = goal.approvals[0].approval_id

    for outsider in (lab.bob, lab.admin):
        with pytest.raises(Forbidden, match="finance or treasury"):
            await outsider.approve(request_id)
    assert [(await key.approve(request_id)).status for key in (dana, dana_again)] == ["pending", "pending"]
    assert lab.calls == []
    await erik.approve(request_id)

    assert (await lab.settled(goal)).status == "completed"
    assert [sorted(call.ctx.approvers) for call in lab.calls] == [["dana", "erik"]]


async def test_one_rejection_outweighs_the_votes_before_it(lab):
    goal = await lab.run(PAY | {"approval": {"quorum": 2}})
    await lab.bob.approve(goal.approvals[0].approval_id)
    await lab.admin.reject(goal.approvals[0].approval_id)

    assert endings(await lab.settled(goal)) == {"pay": "blocked:approval_rejected"}
    assert lab.calls == []


async def test_the_submitter_counts_only_where_the_rule_says_so(lab):
    alice_as_approver = await lab.client("alice", "approver")
    goal = await lab.run(PAY, task("own", "pay", approval={"allow_submitter": True}))

    with pytest.raises(Forbidden, match="someone else must decide"):
        await alice_as_approver.approve((await lab.request(goal, "pay")).approval_id)
    await alice_as_approver.approve((await lab.request(goal, "own")).approval_id)

    assert endings(await lab.settled(goal)) == {"pay": WAITING, "own": "succeeded"}


async def test_whoever_replans_a_goal_cannot_approve_it(lab):
    goal = await lab.run(PAY)
    await lab.replan(goal, PAY | {"input_payload": {"amount": 9000}}, by=lab.admin)

    with pytest.raises(Forbidden, match="someone else must decide"):
        await lab.admin.approve((await lab.request(goal)).approval_id)


async def test_an_edit_makes_earlier_votes_lapse(lab):
    goal = await lab.run(PAY | {"approval": {"quorum": 2}})
    [first] = goal.approvals
    await lab.admin.approve(first.approval_id)

    second = await lab.bob.edit(first.approval_id, {"amount": 60})

    assert (second.votes, (await lab.bob.approve(second.approval_id)).status) == ([], "pending")
    with pytest.raises(Conflict, match="withdrawn"):
        await lab.bob.approve(first.approval_id)
    await lab.admin.approve(second.approval_id)
    assert (await lab.settled(goal)).status == "completed"
    assert lab.inputs("pay") == [{"amount": 60}]


async def test_an_edit_is_checked_by_the_contract_and_is_data(lab):
    goal = await lab.run(task("nap", "core.sleep", input_payload={"seconds": 0}, approval={}), PAY)

    with pytest.raises(Refused) as refusal:
        await lab.bob.edit((await lab.request(goal, "nap")).approval_id, {"seconds": "0"})
    edited = await lab.bob.edit((await lab.request(goal, "pay")).approval_id, {"amount": ref("goal.submitter")})

    assert [(problem.code, problem.path) for problem in refusal.value.errors] == [("input_invalid", "input.seconds")]
    assert edited.input == {"amount": {"$from": "goal.submitter"}}


async def test_an_edit_cannot_slip_under_the_plans_own_approval_condition(lab):
    large = {"when": cond("quote.result.amount", "gt", 1000), "roles": ["finance"]}
    goal = await lab.run(task("quote", input_payload={"amount": 50}), PAY | {"approval": large})

    edited = await lab.bob.edit(goal.approvals[0].approval_id, {"amount": 5000})

    assert ["finance"] in [needed.roles for needed in edited.rules]
    assert ((await lab.bob.approve(edited.approval_id)).status, lab.calls) == ("pending", [])
    assert [edge.source_task_id for edge in (await lab.settled(goal)).edges] == ["quote"]
