import asyncio
from typing import get_args

import pytest

from synedrix import Conflict, NotFound, Refused, TaskError
from synedrix.domain.statuses import Trigger
from tests.engine.lab import attempts, of_type, raising, retire
from tests.plans.support import ref, task
from tests.tenants import endings, eventually

FAIL = task("step", "core.fail")


async def refused(replanning):
    with pytest.raises(Refused) as refusal:
        await replanning
    return [problem.code for problem in refusal.value.errors]


async def test_e4_replanning_a_failed_task_repeats_no_effect_and_leaves_version_1_as_it_was(lab):
    sent = [task(f"mail{n}", "mail", input_payload={"n": n}) for n in range(5)]
    gathered = {"all": [ref(f"mail{n}.result.n") for n in range(5)]}
    later = [task("file", "mail", input_payload=ref("total.result")), task("close", "mail", requires=["file"])]
    lab.scripts["total"] = raising(TaskError("down", "the old service is gone"))
    before = await lab.run(*sent, task("total", "work", input_payload=gathered), *later)
    assert (before.status, endings(before)["close"]) == ("failed", "blocked:upstream_failed")
    lab.scripts.clear()

    replanned = await lab.replan(before, *sent, task("total", "work.inline", input_payload=gathered), *later)
    after = await lab.settled(before)

    assert (list(replanned.diff.changed), replanned.diff.redone) == (["total"], ["file", "close"])
    assert (after.status, lab.inputs("file")) == ("completed", [{"all": [0, 1, 2, 3, 4]}])
    assert {t.task_id: len(lab.called(t.task_id)) for t in after.tasks} == dict.fromkeys(endings(after), 1) | {
        "total": 2
    }
    old = await lab.alice.goal(before.goal_id, version=1)
    assert (old.tasks, old.edges) == (before.tasks, before.edges)
    assert old.graph == before.graph.model_copy(update={"superseded_at": after.graph.created_at})
    assert [execution.graph_version for execution in after.executions] == [1] * 6 + [2] * 3
    with pytest.raises(NotFound, match="no version 3"):
        await lab.alice.goal(before.goal_id, version=3)


async def test_each_of_the_six_triggers_is_recorded_with_its_reason_and_author(lab):
    goal = await lab.run(task("gate", approval_mode="hitl"))

    for trigger in get_args(Trigger):
        graph = (await lab.replan(goal, task("gate", approval_mode="hitl"), trigger=trigger)).graph
        assert (graph.replan_trigger, graph.replan_reason, graph.created_by) == (trigger, "why", "alice")

    events = of_type(await lab.events(goal), "goal.replanned")
    assert [(e.payload["trigger"], e.payload["graph_version"]) for e in events] == list(
        zip(get_args(Trigger), range(2, 8), strict=True)
    )
    assert await refused(lab.replan(goal, FAIL, trigger="felt_like_it")) == ["invalid_document"]


async def test_a_dry_run_gives_the_same_diff_and_changes_nothing(lab):
    kept, redone = task("kept"), task("redone", "core.fail")
    goal = await lab.run(kept, redone, FAIL, task("removed", requires=["step"]))
    tasks = [kept, redone, FAIL | {"input_payload": {"times": 0}}, task("added")]

    diff = (await lab.replan(goal, *tasks, dry_run=True)).diff

    assert (diff.kept, diff.redone, diff.added, diff.removed) == (["kept"], ["redone"], ["added"], ["removed"])
    assert diff.changed == {"step": ["input_payload"]}
    assert await lab.alice.goal(goal.goal_id) == goal
    assert (await lab.replan(goal, *tasks)).diff == diff


async def test_of_several_replans_at_once_one_wins_and_the_others_conflict(lab):
    goal = await lab.run(FAIL)

    replans = [lab.replan(goal, task(f"mail{n}", "mail"), expected_version=1) for n in range(4)]
    answers = await asyncio.gather(*replans, return_exceptions=True)

    [winner] = [answer for answer in answers if not isinstance(answer, Conflict)]
    assert (await lab.settled(goal)).graph.graph_version == 2
    assert [call.ctx.task_id for call in lab.calls] == winner.diff.added


async def test_the_same_plan_retries_a_failure_and_an_expiry_but_not_a_rejection(lab):
    tasks = [
        FAIL | {"input_payload": {"times": 1}},
        task("expired", approval={"expires_in_ms": 1}),
        task("rejected", "pay"),
    ]
    goal = await lab.submit(*tasks)
    await lab.bob.reject((await lab.request(goal, "rejected")).approval_id)
    await lab.until(goal, lambda goal: goal.status == "failed")

    diff = (await lab.replan(goal, *tasks)).diff

    goal = await lab.until(goal, lambda goal: goal.status == "blocked")
    assert (diff.redone, diff.kept, attempts(goal, "step")) == (
        ["step", "expired"],
        ["rejected"],
        ["failed", "completed"],
    )
    assert sorted(request.task_id for request in goal.approvals) == ["expired", "expired", "rejected"]


async def test_a_running_task_and_a_pending_request_that_are_kept_go_on_in_the_new_version(lab):
    replanned = asyncio.Event()
    lab.scripts["busy"] = lambda _: replanned.wait()
    tasks = [task("busy", "mail"), task("pay", "pay", approval={"quorum": 2})]
    goal = await lab.submit(*tasks)
    await lab.admin.approve(goal.approvals[0].approval_id)
    await eventually(lambda: lab.calls)

    await lab.replan(goal, *tasks, task("last", "work", input_payload={"got": ref("busy.result")}))
    replanned.set()
    goal = await lab.approve(goal)

    assert (goal.status, len(goal.approvals), len(lab.calls)) == ("completed", 1, 3)
    assert (lab.inputs("last"), goal.executions[0].graph_version) == ([{"got": True}], 1)
    assert (await lab.alice.goal(goal.goal_id, version=1)).task("busy").status == "running"


async def test_a_task_that_succeeded_or_whose_effect_is_in_flight_or_unknown_is_fixed(lab):
    lab.scripts |= {"flying": lambda _: asyncio.Event().wait(), "unknown": raising(TimeoutError())}
    tasks = [task("done", "work"), task("flying", "mail"), task("unknown", "mail")]
    goal = await lab.submit(*tasks)
    await lab.until(goal, lambda goal: goal.approvals and goal.task("done").completed_at and lab.called("flying"))

    assert await refused(lab.replan(goal, task("other"))) == ["task_fixed"] * 3
    for change in ({"input_payload": {"n": 1}}, {"after": ["other"]}):
        assert await refused(lab.replan(goal, task("other"), *(t | change for t in tasks))) == ["task_fixed"] * 3
    assert await refused(lab.replan(goal, *tasks[:2], no_effect=["unknown"])) == ["invalid_request"]
    await lab.alice.cancel(goal.goal_id)


async def test_a_failed_effect_that_may_have_happened_is_changed_only_under_no_effect(lab):
    lab.scripts["send"] = raising(TimeoutError())
    send = task("send", "mail.idempotent", input_payload={"to": "ada"}, fallback={"required_capability": "mail"})
    elsewhere = task("send", "mail.idempotent", input_payload={"to": "max"})
    goal = await lab.run(send)
    assert (goal.status, goal.graph.graph_version) == ("failed", 1)

    assert await refused(lab.replan(goal, elsewhere)) == ["task_fixed"]
    await lab.settled(await lab.replan(goal, send))
    lab.scripts.clear()
    goal = await lab.settled(await lab.replan(goal, elsewhere, no_effect=["send"]))

    first, retried, changed = (call.ctx.idempotency_key for call in lab.calls)
    assert (goal.status, first == retried != changed) == ("completed", True)
    assert of_type(await lab.events(goal), "goal.replanned")[-1].payload["no_effect"] == ["send"]


async def test_a_completed_or_cancelled_goal_cannot_be_replanned(lab):
    cancelled = await lab.alice.cancel((await lab.run(task("pay", "pay"))).goal_id)

    for goal in (await lab.run(task("done")), cancelled):
        with pytest.raises(Conflict, match=f"a {goal.status} goal"):
            await lab.replan(goal, task("done"), task("more"))


async def test_at_the_version_limit_a_person_cannot_replan_but_a_fallback_still_takes_over(lab):
    tasks = [
        task("gate", approval_mode="hitl"),
        FAIL | {"requires": ["gate"], "fallback": {"required_capability": "work"}},
    ]
    goal = await lab.run(*tasks)
    for version in range(1, lab.settings.max_graph_versions):
        await lab.replan(goal, *tasks, expected_version=version)

    assert await refused(lab.replan(goal, *tasks)) == ["limit_exceeded"]
    goal = await lab.approve(goal)

    assert (goal.status, goal.graph.graph_version) == ("completed", lab.settings.max_graph_versions + 1)
    assert len(lab.calls) == 1
    assert of_type(await lab.events(goal), "task.repair_refused") == []


async def test_a_limited_key_may_keep_other_tasks_but_not_add_change_or_redo_them(lab):
    bot = await lab.client("bot", "submitter", capabilities=["core.*"])
    lab.scripts["bounced"] = raising(TaskError("bounced", "no such address"))
    sent, waiting = task("sent", "mail"), task("pay", "pay")
    goal = await lab.run(sent, waiting, task("bounced", "mail"), FAIL)

    for tasks in (
        [waiting, task("added", "mail")],
        [waiting | {"input_payload": {"to": "bot"}}],
        [waiting, task("bounced", "mail")],
    ):
        assert await refused(lab.replan(goal, sent, *tasks, by=bot)) == ["authority_exceeded"]
    await lab.replan(goal, sent, waiting, task("step"), by=bot)

    assert (await lab.approve(goal)).status == "completed"


async def test_a_fallback_takes_over_once_retries_are_spent_and_is_governed_like_any_task(lab):
    down = raising(TaskError("down", "try later", retryable=True))
    lab.scripts["send"] = lambda ctx: down(ctx) if ctx.attempt < 3 else {"id": 7}
    retry = {"max_attempts": 2, "backoff_ms": 0}
    send = task("send", "mail.idempotent", input_payload={"n": 1}, retry=retry, fallback={"required_capability": "pay"})

    goal = await lab.run(
        task("broken", "core.fail", optional=True), send, task("log", "work", input_payload=ref("send.result"))
    )
    assert (goal.status, goal.graph.replan_trigger) == ("suspended", "recoverable_failure")
    goal = await lab.approve(goal)

    assert (lab.inputs("send"), lab.inputs("log")) == ([{"n": 1}] * 3, [{"id": 7}])
    assert (goal.graph.created_by, attempts(goal, "broken")) == ("os-agt-001", ["failed"])


async def test_a_fallback_that_fails_too_fails_the_task(lab):
    goal = await lab.run(FAIL | {"fallback": {"required_capability": "core.fail"}})

    assert (goal.status, goal.graph.graph_version, attempts(goal, "step")) == ("failed", 2, ["failed"] * 2)


async def test_a_fallback_with_its_own_input_stands_in_for_missing_information(lab):
    guess = {"required_capability": "work", "input_payload": {"rate": 1}}

    goal = await lab.run(task("feed"), task("rate", input_payload={"rate": ref("feed.result.rate")}, fallback=guess))

    assert (goal.status, goal.graph.replan_trigger, lab.inputs("rate")) == (
        "completed",
        "information_missing",
        [{"rate": 1}],
    )
    assert endings(await lab.alice.goal(goal.goal_id, version=1))["rate"] == "failed:input_missing"


async def test_a_fallback_stands_in_for_an_unavailable_executor_and_a_task_without_one_waits_for_it(acme):
    calls = []
    acme.app.function("quote")(lambda ctx: calls.append(ctx.task_id))
    with_fallback = {"tasks": [task("quote", "quote", fallback={"required_capability": "core.echo"})]}
    await retire(acme, acme.app)

    patient = await acme.alice.submit({"tasks": [task("patient", "quote")]})
    # The first is probably queued before the loss is noticed, and the second is submitted after.
    for goal in [await acme.alice.run(with_fallback) for _ in range(2)]:
        assert (goal.status, goal.graph.replan_trigger) == ("completed", "capability_unavailable")
    await acme.until(patient, lambda goal: endings(goal) == {"patient": "pending:executor_unavailable"})
    await acme.serve()

    assert ((await acme.alice.wait(patient.goal_id)).status, calls) == ("completed", ["patient"])


async def test_a_remediation_runs_for_its_own_codes_and_earns_one_more_try(lab):
    expired = raising(TaskError("token_expired", "sign in again"))
    lab.scripts |= {
        "cured": lambda ctx: {} if lab.called("cured-remediation") else expired(ctx),
        "incurable": expired,
        "other": raising(TaskError("no_funds", "the account is empty")),
    }
    remediation = {
        "on": ["token_expired"],
        "required_capability": "work",
        "input_payload": {"as": ref("goal.submitter")},
    }

    goal = await lab.run(*(task(name, "mail", remediation=remediation) for name in lab.scripts))

    assert (goal.graph.graph_version, goal.graph.replan_trigger) == (3, "outcome_escalation")
    assert {t.task_id: (t.status, len(lab.called(t.task_id))) for t in goal.tasks} == {
        "cured": ("succeeded", 2),
        "incurable": ("failed", 2),
        "other": ("failed", 1),
        "cured-remediation": ("succeeded", 1),
        "incurable-remediation": ("succeeded", 1),
    }
    assert lab.inputs("cured-remediation") == [{"as": "alice"}]
