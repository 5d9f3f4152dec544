import asyncio
import threading

import pytest

from synedrix import Block, Client, Forbidden, Refused, RequireApproval
from synedrix.services.governance.keys import create_key
from tests.engine.lab import raising, rule
from tests.plans.support import cond, ref, task
from tests.tenants import endings

BLOCKED, WAITING = "blocked:policy_blocked", "waiting_approval:approval_required"
LARGE = cond("input.amount", "gt", 100)
FRAUD_CHECK = {"required_capability": "work", "input_payload": {"amount": ref("input.amount")}}


def pay(task_id="pay", amount=50, capability="pay", **fields):
    return task(task_id, capability, input_payload={"amount": amount}, **fields)


async def test_with_no_rule_a_low_effect_runs_and_a_higher_one_asks_a_person(lab):
    goal = await lab.run(task("low", "mail"), task("high", "mail", side_effect_class="high"), pay())

    assert endings(goal) == {"low": "succeeded", "high": WAITING, "pay": WAITING}
    assert len(lab.calls) == 1


async def test_block_beats_require_approval_which_beats_allow(lab):
    huge = cond("input.amount", "gt", 1000)
    await lab.rules(rule("any", "allow"), rule("huge", "block", when=huge), rule("big", "require_approval", when=LARGE))

    goal = await lab.run(pay("small", 100), pay("large", 101), pay("huge", 1001, approval_mode="hitl"))

    assert endings(goal) == {"small": "succeeded", "large": WAITING, "huge": BLOCKED}
    assert (len(goal.approvals), len(lab.calls)) == (1, 1)


async def test_a_policy_binds_only_its_own_tenant_or_business_instance(acme, new_tenant):
    other = await new_tenant()
    north, south = [await acme.client("clerk", "admin", business_instance_id=name) for name in ("north", "south")]
    for author, scope, word in ((acme.admin, {}, "tenant"), (north, {"business_instance_id": "north"}, "instance")):
        rules = [rule("no", "block", when=cond("input.word", "eq", word)), rule("yes", "allow")]
        await author.apply_policy({"policy_id": "words", **scope, "rules": rules})
    plan = {"tasks": [task(word, input_payload={"word": word}) for word in ("tenant", "instance")]}

    goals = [await client.run(plan) for client in (north, south, acme.alice, other.alice)]

    blocked = [[task.task_id for task in goal.tasks if task.status == "blocked"] for goal in goals]
    assert blocked == [["tenant", "instance"], ["tenant"], ["tenant"], []]
    with pytest.raises(Forbidden):
        await north.apply_policy({"policy_id": "words", "rules": []})


async def test_a_tenant_cannot_loosen_or_replace_a_platform_rule(acme):
    def when(word):
        return {"all": [cond("tenant_id", "eq", acme.id), cond("input.word", "eq", word)]}

    rules = [
        rule("never", "block", "core.echo", when=when("never")),
        rule("ask", "require_approval", "core.echo", when=when("ask"), approval={"roles": ["legal"]}),
    ]
    policy = {"policy_id": acme.id, "scope": "platform"}
    key = await create_key(acme.db, tenant_id=None, name="operator", roles=["admin"])
    async with Client(acme.stack.api_url, key.api_key) as operator:
        await operator.apply_policy(policy | {"rules": rules})
        try:
            with pytest.raises(Forbidden):
                await acme.admin.apply_policy(policy | {"rules": []})
            looser = [rule("never", "allow"), rule("ask", "require_approval")]
            await acme.admin.apply_policy({"policy_id": acme.id, "rules": looser})
            tasks = [task(word, input_payload={"word": word}) for word in ("never", "ask")]
            goal = await acme.alice.run({"tasks": tasks})
        finally:
            await operator.apply_policy(policy | {"rules": []})

    assert endings(goal) == {"never": BLOCKED, "ask": WAITING}
    assert (await acme.bob.approve(goal.approvals[0].approval_id)).status == "pending"


async def test_a_rule_that_cannot_be_decided_blocks_even_if_it_would_allow(lab):
    await lab.rules(rule("small", "allow", "pay", when=cond("input.amount", "le", 100)))

    goal = await lab.run(pay("text", "50"), task("absent", "pay"), task("uncovered", "mail"))

    assert endings(goal) == {"text": BLOCKED, "absent": BLOCKED, "uncovered": "succeeded"}
    assert "cannot be decided" in goal.task("text").reason.message
    assert len(lab.calls) == 1


async def test_every_decision_is_stored_with_its_rule_and_policy_version(lab):
    await lab.rules(rule("old", "block"))
    for _ in range(2):
        assert (await lab.rules(rule("ask", "require_approval", "pay"))).version == 2

    goal = await lab.approve(await lab.run(pay()))

    rows = await lab.rows("SELECT * FROM runtime.policy_decisions WHERE goal_id = $1 ORDER BY decided_at", goal.goal_id)
    assert [(row["stage"], row["cleared"]) for row in rows] == [
        ("admission", False),
        ("admission", True),
        ("gate", True),
    ]
    assert {(r["rules"][0]["rule_id"], r["rules"][0]["policy_version"], r["decision"]) for r in rows} == {
        ("ask", 2, "require_approval")
    }
    assert (rows[-1]["approval_ids"], rows[-1]["binding"]) == (
        [goal.approvals[0].approval_id],
        goal.approvals[0].binding,
    )


async def test_a_block_is_final_for_the_call_whatever_is_replanned_or_repealed(lab):
    await lab.rules(rule("no", "block", "mail"))
    blocked = pay(capability="mail", fallback={"required_capability": "mail.idempotent"})
    goal = await lab.run(blocked)
    await lab.rules()

    for again in (blocked, pay("renamed", 50.0, "mail", approval_mode="hitl")):
        assert list(endings(await lab.settled(await lab.replan(goal, again))).values()) == [BLOCKED]
    assert lab.calls == []
    assert (await lab.settled(await lab.replan(goal, pay(amount=5, capability="mail")))).status == "completed"


async def test_the_four_approval_modes(lab):
    def conditional(task_id, condition, capability="mail"):
        return task(task_id, capability, approval={"when": condition})

    goal = await lab.run(
        task("facts", input_payload={"n": 1}),
        task("none", "work", approval_mode="none"),
        task("policy_allows", "mail", approval_mode="policy"),
        task("policy_asks", "pay", approval_mode="policy"),
        task("hitl", "work.inline", approval_mode="hitl"),
        conditional("true", cond("facts.result.n", "eq", 1)),
        conditional("unknown", cond("facts.result.m", "eq", 1)),
        conditional("false", cond("facts.result.n", "eq", 2)),
        conditional("false_but_policy_asks", cond("facts.result.n", "eq", 2), "pay"),
    )

    asked = {"policy_asks", "hitl", "true", "unknown", "false_but_policy_asks"}
    assert {request.task_id for request in goal.approvals} == asked
    assert {call.ctx.task_id for call in lab.calls} == {"none", "policy_allows", "false"}


async def test_a_rule_reaches_an_inline_function_whose_plan_wants_no_policy(lab):
    await lab.rules(rule("no", "block", "work.*", when=LARGE))
    unchecked = {"capability": "work.inline", "policy_required": False, "approval_mode": "none"}

    goal = await lab.run(task("first"), *(pay(f"n{n}", n, requires=["first"], **unchecked) for n in (1, 500)))

    assert endings(goal) == {"first": "succeeded", "n1": "succeeded", "n500": BLOCKED}
    assert [call.input for call in lab.calls] == [{"amount": 1}]


async def test_a_plans_approval_rule_adds_to_a_policys_and_does_not_replace_it(lab):
    await lab.rules(rule("two", "require_approval", "pay", approval={"roles": ["finance"], "quorum": 2}))
    reviewers = [lab.bob, await lab.client("dana", "finance"), await lab.client("erik", "finance")]
    goal = await lab.run(pay(approval={"quorum": 1}))

    statuses = [(await reviewer.approve(goal.approvals[0].approval_id)).status for reviewer in reviewers]

    assert (statuses, (await lab.settled(goal)).status) == (["pending", "pending", "approved"], "completed")


async def test_a_hook_that_objects_raises_hangs_or_answers_nonsense_blocks(acme):
    calls, over = [], threading.Event()

    async def hangs(_):
        await asyncio.Event().wait()

    hooks = {
        "objects": (lambda _: Block("not on a Friday"), "not on a Friday"),
        "raises": (raising(KeyError("amount")), "raised KeyError"),
        "hangs": (hangs, "no answer"),
        "hangs_a_thread": (lambda _: over.wait(60), "no answer"),
        "says_true": (lambda _: True, "returned a bool"),
        "asks_nobody": (lambda _: RequireApproval("who?", quorum=0), "raised"),
    }
    for name, (hook, _) in hooks.items():
        acme.app.tool(name, side_effect_class="low")(lambda: calls.append("called"))
        acme.app.policy_hook(name)(hook)
    await acme.serve()

    goal = await acme.alice.run({"tasks": [task(name, name) for name in hooks]})
    over.set()

    assert (set(endings(goal).values()), calls) == ({BLOCKED}, [])
    for name, (_, cause) in hooks.items():
        assert cause in goal.task(name).reason.message


async def test_a_hook_cannot_change_the_call(lab):
    lab.hook = lambda call: call["input"].update(amount=9000)

    await lab.run(pay(capability="mail"))

    assert lab.inputs("pay") == [{"amount": 50}]


async def test_a_hook_may_ask_for_more_people_and_those_who_have_agreed_are_not_asked_again(lab):
    lab.hook = lambda _: RequireApproval("a new payee", roles=["legal"])
    lena = await lab.client("lena", "legal")
    goal = await lab.approve(await lab.run(pay()))
    request = await lab.request(goal)
    assert (lab.calls, "hooks/scripted: a new payee" in request.reasons) == ([], True)

    await lena.approve(request.approval_id)

    assert (await lab.settled(goal)).status == "completed"
    assert [sorted(call.ctx.approvers) for call in lab.calls] == [["bob", "lena"]]


async def test_a_plan_that_lacks_a_demanded_step_is_refused_and_one_that_has_it_runs(lab):
    await lab.rules(rule("fraud", "allow", "pay", require_step=FRAUD_CHECK))
    check = pay("check", capability="work")

    with pytest.raises(Refused, match='demands "work" before "pay"'):
        await lab.submit(check, pay())
    goal = await lab.run(check, pay(requires=["check"]))

    assert (goal.status, goal.graph.graph_version) == ("completed", 1)


async def test_a_demanded_step_that_looked_at_another_input_does_not_count(lab):
    await lab.rules(rule("fraud", "allow", "pay", require_step=FRAUD_CHECK))

    goal = await lab.run(pay("check", 1, "work"), pay(amount=5000, requires=["check"]))

    assert (goal.status, lab.inputs("pay-fraud")) == ("completed", [{"amount": 5000}])


@pytest.mark.parametrize(("verdict", "ending"), [("allow", "succeeded"), ("deny", "blocked:governance_denied")])
async def test_a_step_demanded_of_a_live_graph_is_added_by_a_replan(lab, verdict, ending):
    lab.scripts["pay-fraud"] = lambda _: {"decision": verdict}
    goal = await lab.run(task("gate", approval_mode="hitl"), pay(requires=["gate"]))
    await lab.rules(rule("fraud", "allow", "pay", require_step=FRAUD_CHECK | {"edge_type": "governance"}))

    goal = await lab.approve(goal)

    assert (goal.graph.graph_version, goal.graph.replan_trigger) == (2, "policy_step")
    assert endings(goal) == {"gate": "succeeded", "pay": ending, "pay-fraud": "succeeded"}
    assert [call.ctx.task_id for call in lab.calls] == ["pay-fraud", "pay"][: 1 + (verdict == "allow")]


async def test_a_demanded_step_that_nobody_offers_blocks_the_call_but_not_for_good(lab):
    goal = await lab.run(pay())
    await lab.rules(rule("fraud", None, "pay", require_step={"required_capability": "fraud.check"}))

    goal = await lab.approve(goal)

    assert (endings(goal), lab.calls) == ({"pay": "blocked:governance_denied"}, [])
    assert "could not be added" in goal.task("pay").reason.message
    await lab.rules()
    assert (await lab.approve(await lab.replan(goal, pay()))).status == "completed"


async def test_trying_a_policy_shows_what_would_change_and_applies_nothing(lab):
    goal = await lab.run(pay("small", 5, "mail"), pay("large", 500, "mail"))
    draft = {"policy_id": "draft", "business_instance_id": lab.instance, "rules": [rule("cap", "block", when=LARGE)]}

    past = await lab.admin.test_policy(draft)
    sample = await lab.admin.test_policy(draft, call={"capability": "pay", "input": {"amount": 101}})

    assert [(c.goal_id, c.task_id, c.before, c.after) for c in past.calls] == [
        (goal.goal_id, "large", "allow", "block")
    ]
    assert (past.tried, [(c.before, c.after) for c in sample.calls]) == (2, [("require_approval", "block")])
    assert (await lab.run(pay("large", 500, "mail"))).status == "completed"
