"""Ways round a rule, a rejection or a second person, none of which may lead to the effect."""

import threading

import pytest

from synedrix import Block, Conflict, Escalate, Forbidden
from tests.engine.lab import raising, rule
from tests.plans.support import cond, ref, task
from tests.tenants import endings

BLOCKED, ASKING = "blocked:policy_blocked", "waiting_approval:approval_required"


@pytest.mark.parametrize("by", ["rule", "hook"])
async def test_replanning_anothers_goal_does_not_borrow_their_rights(lab, by):
    if by == "rule":
        await lab.rules(rule("interns", "block", "mail", when=cond("submitter", "eq", "ivan")))
    else:
        lab.hook = lambda call: Block("no") if call["submitter"] == "ivan" else None
    goal = await lab.run(task("broken", "core.fail"))

    await lab.replan(goal, task("send", "mail"), by=await lab.client("ivan", "submitter"))

    assert (endings(await lab.settled(goal)), lab.calls) == ({"send": BLOCKED}, [])


async def test_raising_the_side_effect_class_does_not_leave_a_rule_behind(lab):
    await lab.rules(rule("no-low", "block", when=cond("side_effect_class", "eq", "low")))

    goal = await lab.run(task("send", "mail", side_effect_class="high"))

    assert endings(goal) == {"send": BLOCKED}


@pytest.mark.parametrize("role", ["submitter", "staff"])
async def test_a_plan_cannot_make_its_author_the_person_that_an_effect_or_an_executor_asks_for(lab, role):
    author = await lab.client("ivan", "submitter", "staff")
    mine = {"roles": [role], "allow_submitter": True}
    lab.scripts["doubt"] = raising(Escalate("unsure"))
    never = cond("goal.submitter", "eq", "nobody")
    goal = await author.run(
        {"tasks": [task("pay", "pay", approval=mine), task("doubt", "mail", approval=mine | {"when": never})]}
    )

    answers = [await author.approve(request.approval_id) for request in goal.approvals]

    assert [(answer.kind, answer.status) for answer in answers] == [("task", "pending"), ("escalation", "pending")]
    assert (lab.called("pay"), len(lab.called("doubt"))) == ([], 1)


async def test_a_demanded_check_counts_only_on_the_rules_input_and_its_refusal_stands(lab):
    step = {"required_capability": "work", "input_payload": {"to": ref("input.to")}, "edge_type": "governance"}
    await lab.rules(rule("screen", capability="mail", require_step=step))
    lab.scripts["lenient"] = lab.scripts["again"] = lambda ctx: {"decision": "allow"}
    lab.scripts["send-screen"] = lambda ctx: {"decision": "deny"}
    lenient = task("lenient", "work", input_payload={"to": "x", "lenient": True})
    send = task("send", "mail", input_payload={"to": "x"}, requires=["lenient"])

    goal = await lab.run(lenient, send)
    assert endings(goal)["send"] == "blocked:governance_denied"

    refusal = task("send-screen", "work", input_payload={"$literal": {"to": "x"}})
    await lab.replan(
        goal, lenient, refusal, task("again", "work", input_payload={"to": "x"}), send | {"requires": ["again"]}
    )
    assert (endings(await lab.settled(goal))["send"], lab.called("send")) == (BLOCKED, [])


async def test_one_reviewer_of_two_cannot_edit_a_call_to_under_the_rule(lab):
    two = {"roles": ["safety"], "quorum": 2}
    await lab.rules(rule("many", "require_approval", "mail", when=cond("input.n", "gt", 10), approval=two))
    goal = await lab.run(task("send", "mail", input_payload={"n": 500}))
    first, second = await lab.client("sam", "safety"), await lab.client("sue", "safety")

    edited = await first.edit(goal.approvals[0].approval_id, {"n": 10})

    assert ((await first.approve(edited.approval_id)).status, lab.calls) == ("pending", [])
    await second.approve(edited.approval_id)
    assert ((await lab.settled(goal)).status, lab.inputs("send")) == ("completed", [{"n": 10}])


async def test_a_rejected_call_is_asked_for_again_under_any_name_and_shows_its_rejection(lab):
    goal = await lab.run(task("send", "mail", input_payload={"to": "x"}, approval={"roles": ["legal"]}))
    await (await lab.client("lea", "legal")).reject(goal.approvals[0].approval_id, comment="not to them")

    goal = await lab.replan(goal, task("renamed", "mail", input_payload={"to": "x"}))

    request = await lab.request(goal)
    assert (endings(goal), request.reasons) == ({"renamed": ASKING}, ["lea rejected this call earlier: not to them"])
    with pytest.raises(Forbidden):
        await lab.bob.approve(request.approval_id)


async def test_an_effect_whose_worker_has_since_reported_success_cannot_be_called_undone(acme):
    release, calls = threading.Event(), []

    @acme.app.tool("slow", side_effect_class="low")
    def slow() -> None:
        calls.append(release.wait(30))

    await acme.serve()
    goal = await acme.alice.run({"tasks": [task("send", "slow", timeout_ms=50)]})
    release.set()
    await acme.until(goal, lambda view: "since reported success" in view.task("send").reason.message)

    with pytest.raises(Conflict, match="did happen"):
        await acme.bob.resolve(goal.approvals[0].approval_id, happened=False)
    await acme.bob.resolve(goal.approvals[0].approval_id, happened=True)
    assert ((await acme.alice.wait(goal.goal_id)).status, calls) == ("completed", [True])


async def test_a_mistyped_rule_is_warned_of(lab):
    applied = await lab.rules(
        rule("name", "block", "core.slep"),
        rule("step", capability="pay", require_step={"required_capability": "wrok"}),
        rule("path", "block", "core.sleep", when=cond("input.second", "gt", 1)),
    )

    hints = [warning.message.rpartition("Did you mean ")[2] for warning in applied.warnings]
    assert hints == ['"core.sleep"?', '"work"?', '"seconds"?']
