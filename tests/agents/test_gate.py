"""Tool calls meet everything that a task's call does."""

import asyncio

import pytest
from langchain_core.messages import AIMessage

from synedrix import Block, Conflict, Context, Escalate, Forbidden, Refused, TaskError
from synedrix.agents import Permission
from synedrix.domain.audit.chain import verify
from synedrix.domain.values import decode
from synedrix.testing import ScriptedModel, ToolCall
from tests.agents.desk import LOOKUP, MAIL, REFUND, saying, told, turns
from tests.plans.support import task
from tests.tenants import endings, eventually

SECRET = "sk-very-secret"


def failing(error, times=1):
    errors = [error] * times

    async def fail(ctx, name):
        if errors:
            raise errors.pop()

    return fail


async def test_an_edit_is_checked_again_and_the_model_is_told_of_it(desk):
    rules = [
        {
            "rule_id": "cap",
            "capability": "payments.*",
            "decision": "block",
            "when": {"source": "input.amount", "op": "gt", "value": 100},
        }
    ]
    await desk.admin.apply_policy({"policy_id": "p", "rules": rules})
    await desk.serve(model := turns(REFUND))
    goal = await desk.run()
    request = goal.approvals[0].approval_id

    for bad in ({"amount": 5000}, {"amout": 6}):
        with pytest.raises(Refused):
            await desk.bob.edit(request, bad)
    await desk.bob.edit(request, {"amount": 6})
    assert desk.calls == []
    goal = await desk.decide(goal)

    assert (goal.status, desk.calls) == ("completed", [("refund", 6)])
    assert told(model) == ['{"result":"refunded 6","reviewer_changed_arguments_to":{"amount":6}}']


async def test_a_quorum_and_the_submitters_exclusion_hold_for_a_tool_call(desk):
    await desk.forbid("mail.send", decision="require_approval", approval={"quorum": 2})
    await desk.serve(turns(MAIL))
    goal = await desk.admin.run(desk.plan())
    request = goal.approvals[0].approval_id

    with pytest.raises(Forbidden):
        await desk.admin.approve(request)
    await desk.bob.approve(request)
    assert "1 of 2" in (await desk.alice.why(goal.goal_id, "a")).summary
    await (await desk.tenant.client("carol", "approver")).approve(request)

    assert ((await desk.alice.wait(goal.goal_id)).status, desk.calls) == ("completed", [("mail", "hello")])


async def test_a_policy_that_tightens_after_the_approval_still_blocks(desk):
    await desk.serve(turns(REFUND))
    goal = await desk.run()
    await desk.forbid("payments.refund", when={"source": "agent_id", "op": "eq", "value": "sup-agt-001"})

    assert (endings(await desk.decide(goal)), desk.calls) == ({"a": "blocked:policy_blocked"}, [])


async def test_a_rejected_call_needs_a_person_again_even_if_policy_now_allows_it(desk):
    await desk.serve(turns(REFUND, REFUND))
    goal = await desk.run()
    await desk.forbid("payments.refund", decision="allow")

    goal = await desk.decide(goal, "reject")

    assert ([a.status for a in goal.approvals], desk.calls) == (["rejected", "pending"], [])


async def test_a_hook_sees_only_valid_arguments_and_can_block(desk):
    seen = []

    @desk.app.policy_hook("mail.send")
    def no_mail(call):
        seen.append((call["agent_id"], call["input"]))
        return Block("no mail today")

    await desk.serve(model := turns(ToolCall("mail.send", txet="x"), MAIL))

    goal = await desk.run()

    assert (endings(goal), desk.calls) == ({"a": "blocked:policy_blocked"}, [])
    assert seen == [("sup-agt-001", {"text": "hello"})]
    assert 'Did you mean "text"' in told(model)[0]


async def test_a_demanded_step_must_come_before_the_agents_task(desk):
    rule = {"rule_id": "check", "capability": "mail.send", "require_step": {"required_capability": "core.echo"}}
    await desk.admin.apply_policy({"policy_id": "p", "rules": [rule]})
    await desk.serve(turns(MAIL))

    without = await desk.run()
    with_it = await desk.alice.run({"tasks": [task("check", "core.echo"), task("a", "support", requires=["check"])]})

    assert (endings(without), with_it.status) == ({"a": "blocked:governance_denied"}, "completed")
    assert desk.calls == [("mail", "hello")]


@pytest.mark.parametrize("happened", [True, False])
async def test_an_effect_that_raises_waits_for_a_person_and_its_text_reaches_no_model(desk, happened):
    desk.meanwhile = failing(TimeoutError(SECRET))
    await desk.serve(model := turns(MAIL))
    goal = await desk.run()
    assert (endings(goal), len(desk.calls)) == ({"a": "waiting_approval:outcome_unknown"}, 1)
    parts = await desk.tenant.rows("SELECT data FROM runtime.checkpoint_parts")
    assert parts and not any(SECRET.encode() in row[0] for row in parts)

    goal = await desk.decide(goal, "resolve", happened=happened, result="by hand" if happened else None)

    assert (goal.status, len(desk.calls), told(model)) == (
        "completed",
        2 - happened,
        ["by hand" if happened else "sent"],
    )
    assert [call.happened for call in await desk.alice.tool_calls(goal.goal_id)] == (
        [True] if happened else [False, True]
    )


async def test_an_idempotent_effect_is_repeated_under_its_key_and_then_left_to_a_person(desk):
    desk.meanwhile = failing(TimeoutError(), times=3)
    await desk.serve(turns(REFUND))

    goal = await desk.decide(await desk.run())

    assert endings(goal) == {"a": "waiting_approval:outcome_unknown"}
    calls = await desk.alice.tool_calls(goal.goal_id)
    assert (len(calls), len({call.idempotency_key for call in calls}), len(desk.calls)) == (3, 1, 3)


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (TaskError("no_order", "there is none"), "Error: no_order: there is none"),
        (KeyError(SECRET), "Error: the tool failed with KeyError"),
    ],
)
async def test_a_failed_read_is_told_to_the_model(desk, error, text):
    desk.meanwhile = failing(error)
    await desk.serve(model := turns(LOOKUP))

    assert ((await desk.run()).status, told(model)) == ("completed", [text])


async def test_a_tool_can_escalate_and_emit(desk):
    @desk.app.tool("stock.move", side_effect_class="low")
    def move(ctx: Context):
        if not ctx.escalation_approved:
            raise Escalate("the shelf is locked")
        ctx.emit("stock.moved")
        return list(ctx.approvers)

    await desk.serve(model := turns(ToolCall("stock.move")), tools=[move])

    goal = await desk.decide(await desk.run())

    assert ([a.kind for a in goal.approvals], told(model)) == (["escalation"], ['["bob"]'])
    assert len(await desk.events(goal, "stock.moved")) == 1


@pytest.mark.parametrize("topology", ["loop", "own"])
@pytest.mark.parametrize("call", [MAIL, REFUND], ids=["not idempotent", "idempotent"])
async def test_a_worker_lost_during_an_effect(desk, topology, call):
    await desk.forbid("payments.refund", decision="allow")

    async def hang(ctx, name):
        if len(desk.calls) == 2:
            await asyncio.Event().wait()

    desk.meanwhile = hang
    desk.declare(model := turns(LOOKUP, call), topology)
    async with desk.tenant.worker():
        goal = await desk.alice.submit(desk.plan())
        await desk.called(2)
    async with desk.tenant.worker():
        goal = await desk.alice.wait(goal.goal_id)
        if call is MAIL:
            assert (endings(goal), len(desk.calls)) == ({"a": "waiting_approval:outcome_unknown"}, 2)
            goal = await desk.decide(goal, "resolve", happened=True, result="sent")

    assert (goal.status, len(desk.calls), len(model.requests)) == ("completed", 2 + (call is REFUND), 3)
    assert len({call.idempotency_key for call in (await desk.alice.tool_calls(goal.goal_id))[1:]}) == 1


async def test_a_call_that_outlasts_its_agent_is_evidence_against_saying_that_it_did_not_happen(desk):
    release = asyncio.Event()
    desk.meanwhile = lambda ctx, name: release.wait()
    await desk.serve(turns(MAIL))
    goal = await desk.run(timeout_ms=1500)
    assert endings(goal) == {"a": "waiting_approval:outcome_unknown"}

    release.set()
    await eventually(lambda: desk.events(goal, "task.late_report_received"))

    with pytest.raises(Conflict, match="did happen"):
        await desk.decide(goal, "resolve", happened=False)
    assert (await desk.decide(goal, "resolve", happened=True, result="sent")).status == "completed"
    assert len(desk.calls) == 1


async def test_a_paused_goal_passes_no_call_and_a_cancelled_one_withdraws_its_requests(desk):
    async def pause(ctx, name):
        if name == "lookup":
            await desk.alice.pause(ctx.goal_id)

    desk.meanwhile = pause
    await desk.serve(turns(LOOKUP, MAIL, REFUND))
    goal = await desk.tenant.until(await desk.run(), lambda view: endings(view) == {"a": "pending:paused"})
    assert len(desk.calls) == 1

    await desk.alice.resume(goal.goal_id)
    await desk.tenant.request(goal)
    goal = await desk.alice.cancel(goal.goal_id)

    assert ([a.status for a in goal.approvals], len(desk.calls)) == (["withdrawn"], 2)
    assert (await desk.outcome(goal)).execution_context["token_usage"]["tool_calls"] == 2


async def test_a_replan_after_an_expiry_asks_again_and_repeats_no_effect(desk):
    await desk.serve(
        turns(MAIL, REFUND), tools=[desk.tools[1], Permission(desk.tools[2], approval={"expires_in_ms": 1500})]
    )
    goal = await desk.ended(await desk.run())

    await desk.alice.replan(goal.goal_id, desk.plan(), trigger="reviewer_request", reason="ask again")
    goal = await desk.decide(goal)

    assert (goal.status, desk.calls) == ("completed", [("mail", "hello"), ("refund", 10)])


async def test_a_replan_that_changes_the_task_withdraws_its_request_and_one_that_does_not_keeps_it(desk):
    await desk.serve(turns(REFUND))
    goal = await desk.run()
    why = {"trigger": "information_missing", "reason": "more"}

    kept = await desk.alice.replan(goal.goal_id, {"tasks": [*desk.plan()["tasks"], task("b", "core.echo")]}, **why)
    await desk.alice.replan(goal.goal_id, desk.plan(input_payload={"question": "other"}), **why)
    goal = await desk.decide(goal)

    assert [a.status for a in kept.approvals] == ["pending"]
    assert ([a.status for a in goal.approvals], desk.calls) == (["withdrawn", "approved"], [("refund", 10)])


async def test_an_agent_that_has_acted_is_retried_from_its_checkpoint_and_never_routed_around(desk):
    outage = ValueError("the provider is down")
    await desk.serve(ScriptedModel([MAIL, outage, "done", MAIL, outage]))

    retried = await desk.run(retry={"max_attempts": 2, "backoff_ms": 0})
    failed = await desk.run(fallback={"required_capability": "core.echo"})

    assert (retried.status, failed.status, failed.graph.graph_version, len(desk.calls)) == ("completed", "failed", 1, 2)
    used = [o.execution_context["token_usage"]["model_calls"] for o in await desk.alice.outcomes(retried.goal_id)]
    assert used == [2, 1]


@pytest.mark.parametrize("topology", ["loop", "consensus", "own"])
@pytest.mark.parametrize(
    ("budget", "code", "calls"),
    [
        ({"max_tool_calls": 3}, "CALL_BUDGET_EXCEEDED", 3),
        ({"max_model_calls": 4}, "CALL_BUDGET_EXCEEDED", 4),
        ({"max_tokens": 200}, "TOKEN_BUDGET_EXCEEDED", 5),
    ],
)
async def test_a_budget_stops_a_runaway(desk, topology, budget, code, calls):
    await desk.serve(saying(LOOKUP), topology, max_iterations=1000, **budget)

    goal = await desk.run(retry={"max_attempts": 3})

    assert [(o.status, o.errors[0].code) for o in await desk.alice.outcomes(goal.goal_id)] == [("failure", code)]
    assert len(desk.calls) <= calls


async def test_a_key_cannot_reach_a_tool_through_an_agent_nor_a_plan_past_the_ceiling(desk):
    await desk.serve(turns())
    narrow = await desk.tenant.client("nina", "submitter", capabilities=["support", "orders.*"])

    for client, fields in ((narrow, {}), (desk.alice, {"active_tool_set": ["tool:payments-steal"]})):
        with pytest.raises(Refused) as refusal:
            await client.submit(desk.plan(**fields))
        assert {problem.code for problem in refusal.value.errors} == {"authority_exceeded"}
    assert (await narrow.run(desk.plan(active_tool_set=["tool:orders-lookup"]))).status == "completed"


async def test_a_policy_can_be_tried_on_past_tool_calls(desk):
    await desk.serve(turns(MAIL))
    await desk.run()

    rules = [{"rule_id": "r", "decision": "block", "when": {"source": "agent_id", "op": "ne", "value": None}}]
    trial = await desk.admin.test_policy({"policy_id": "p", "rules": rules})

    assert [(call.capability, call.after) for call in trial.calls] == [("mail.send", "block")]


@pytest.mark.parametrize(
    ("table", "field", "code"),
    [
        ("tool_calls", "input", "tool_call_changed"),
        ("tool_results", "result", "tool_result_changed"),
        ("invocations", "active_tool_set", "invocation_changed"),
    ],
)
async def test_the_audit_chain_covers_invocations_and_tool_calls(desk, table, field, code):
    await desk.serve(turns(MAIL))
    export = decode(await desk.alice.export_audit((await desk.run()).goal_id))

    export[table][0][field] = "changed"

    assert [problem.code for problem in verify(export).problems] == [code]


async def test_an_agent_goes_on_after_a_replan_that_only_adds_a_link_and_a_new_input_is_warned_of(desk):
    await desk.forbid(
        "payments.refund", decision="allow", require_step={"required_capability": "core.echo", "edge_type": "requires"}
    )
    await desk.serve(turns(MAIL, ToolCall("payments.refund", amount=10)))
    goal = await desk.tenant.until(await desk.run(), lambda view: view.status != "active")
    why = {"trigger": "policy_step", "reason": "the check"}
    linked, other = (
        {"tasks": [task("check", "core.echo"), *desk.plan(requires=["check"], **more)["tasks"]]}
        for more in ({}, {"input_payload": {"question": "other"}})
    )

    tried = await desk.alice.replan(goal.goal_id, other, dry_run=True, **why)
    await desk.alice.replan(goal.goal_id, linked, **why)
    goal = await desk.ended(goal)

    assert [warning.code for warning in tried.warnings] == ["effects_may_repeat"]
    assert (goal.status, desk.calls) == ("completed", [("mail", "hello"), ("refund", 10)])


@pytest.mark.parametrize("arguments", [{"text": 10**30}, {"text": "\ud83d"}], ids=["huge_integer", "half_a_character"])
async def test_arguments_that_no_checkpoint_holds_are_sent_back(desk, arguments):
    await desk.serve(model := turns(ToolCall("mail.send", **arguments)))

    assert ((await desk.run()).status, desk.calls) == ("completed", [])
    assert "not valid" in told(model)[0]


async def test_an_answer_that_cannot_be_stored_is_asked_for_again(desk):
    await desk.serve(turns("a\x00b"))

    assert (await desk.run()).task("a").result == "done"


async def test_a_call_that_a_server_repeats_is_made_once(desk):
    await desk.serve(turns(AIMessage("", tool_calls=[{"id": "1", "name": "mail-send", "args": {"text": "x"}}] * 2)))

    assert ((await desk.run()).status, desk.calls) == ("completed", [("mail", "x")])
