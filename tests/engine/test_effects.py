import asyncio
from collections import Counter
from contextlib import ExitStack

import httpx
import pytest

from synedrix import Conflict, Forbidden, Refused, TaskError
from synedrix.local.control import extra_worker
from tests.engine.lab import attempts, of_type, raising, rule
from tests.engine.till import open_till
from tests.plans.support import ref, task
from tests.tenants import endings, eventually

UNKNOWN = "waiting_approval:outcome_unknown"
RETRY = {"max_attempts": 3, "backoff_ms": 0}


def times_out_once(ctx):
    if ctx.attempt == 1:
        raise httpx.ReadTimeout("the provider did not answer")
    return {"charge": "C-1"}


async def test_e1_after_a_killed_worker_only_an_idempotent_charge_is_repeated_by_itself(acme, stack_env, tmp_path):
    journal = tmp_path / "journal"
    journal.touch()
    env = stack_env | {"TILL_TENANT": acme.id, "TILL_JOURNAL": str(journal)}
    tasks = [task("safe", "charge.idempotent"), task("landed", "charge"), task("bounced", "charge")]

    def calls():
        return [tuple(line.split()) for line in journal.read_text().splitlines()]

    with ExitStack() as cleanup:
        starting = extra_worker(acme.stack, ["tests.engine.till:app"], env=env)
        worker = await asyncio.to_thread(cleanup.enter_context, starting)
        goal = await acme.alice.submit({"tasks": tasks})
        await eventually(lambda: len(calls()) == 3)
        worker.kill()
    await acme.serve(open_till(acme.id, journal))

    goal = await acme.alice.wait(goal.goal_id)
    assert endings(goal) == {"safe": "succeeded", "landed": UNKNOWN, "bounced": UNKNOWN}
    assert Counter(name for name, _ in calls()) == {"safe": 2, "landed": 1, "bounced": 1}
    landed, bounced = await acme.request(goal, "landed"), await acme.request(goal, "bounced")
    assert ("landed", landed.idempotency_key) in calls()

    with pytest.raises(Refused, match=r"result\.charge"):
        await acme.bob.resolve(landed.approval_id, happened=True, result={"charge": 7})
    await acme.bob.resolve(landed.approval_id, happened=True, result={"charge": "C-7"})
    await acme.bob.resolve(bounced.approval_id, happened=False)

    goal = await acme.alice.wait(goal.goal_id)
    assert (goal.status, goal.task("landed").result) == ("completed", {"charge": "C-7"})
    assert Counter(name for name, _ in calls()) == {"safe": 2, "landed": 1, "bounced": 2}
    assert len(set(calls())) == len({key for _, key in calls()}) == 3
    assert (await acme.admin.verify_audit(goal.goal_id)).problems == []


async def test_e1_after_a_read_timeout_an_idempotent_charge_is_retried_under_its_key(lab):
    lab.scripts["charge"] = times_out_once

    goal = await lab.run(task("charge", "mail.idempotent", retry=RETRY))

    assert (goal.status, attempts(goal, "charge")) == ("completed", ["failed", "completed"])
    assert len({call.ctx.idempotency_key for call in lab.calls}) == 1
    assert await lab.effects(goal) == [(True, None), (True, True)]


async def test_e1_after_a_read_timeout_a_person_says_that_the_charge_happened(lab):
    lab.scripts["charge"] = times_out_once
    charge = task("charge", "mail", fallback={"required_capability": "mail.idempotent"})
    goal = await lab.run(charge, task("receipt", "work", input_payload={"charge": ref("charge.result.charge")}))
    [request] = goal.approvals
    assert (goal.status, request.kind, endings(goal)["charge"]) == ("suspended", "outcome_unknown", UNKNOWN)

    for answer in (lab.bob.approve, lab.bob.reject):
        with pytest.raises(Conflict, match="resolve"):
            await answer(request.approval_id)
    with pytest.raises(Forbidden):
        await lab.alice.resolve(request.approval_id, happened=False)
    await lab.bob.resolve(request.approval_id, happened=True, result={"charge": "C-9"})
    with pytest.raises(Conflict):
        await lab.bob.resolve(request.approval_id, happened=False)

    assert (await lab.settled(goal)).status == "completed"
    assert (len(lab.called("charge")), lab.inputs("receipt")) == (1, [{"charge": "C-9"}])
    assert [outcome.source.type for outcome in await lab.alice.outcomes(goal.goal_id)][:2] == ["tool", "human"]


async def test_e1_after_a_read_timeout_a_person_says_that_the_charge_did_not_happen(lab):
    lab.scripts["charge"] = times_out_once
    goal = await lab.approve(await lab.run(task("charge", "pay")))
    assert (endings(goal), len(lab.calls)) == ({"charge": UNKNOWN}, 1)

    await lab.bob.resolve((await lab.request(goal)).approval_id, happened=False)

    assert (await lab.settled(goal)).status == "completed"
    first, second = lab.calls
    assert first.ctx.idempotency_key == second.ctx.idempotency_key


async def test_a_timeout_and_bad_output_leave_an_effect_unknown_but_a_task_error_does_not(lab):
    lab.scripts |= {
        "slow": lambda _: asyncio.Event().wait(),
        "garbled": lambda _: float("nan"),
        "declined": raising(TaskError("declined", "no funds")),
    }

    goal = await lab.run(task("slow", "mail", timeout_ms=50), task("garbled", "mail"), task("declined", "mail"))

    assert endings(goal) == {"slow": UNKNOWN, "garbled": UNKNOWN, "declined": "failed:executor_error"}
    assert Counter(await lab.effects(goal)) == {(True, None): 2, (True, False): 1}
    assert len(lab.calls) == 3


async def test_the_intent_is_committed_before_the_call_and_the_result_after_it(lab):
    @lab.script
    async def send(ctx):
        return await lab.effects(await lab.alice.goal(ctx.goal_id))

    goal = await lab.run(task("send", "mail"))

    assert goal.task("send").result == [[False, None]]
    assert await lab.effects(goal) == [(True, True)]


async def test_an_idempotency_key_differs_by_goal_task_and_input_and_outlasts_a_version(lab):
    lab.scripts["one"] = raising(TaskError("declined", "no funds"))
    one, two = (task(name, "mail", input_payload={"n": 1}) for name in ("one", "two"))
    await lab.run(one)
    goal = await lab.run(one, two)
    for again in (one, one | {"input_payload": {"n": 2}}):
        await lab.settled(await lab.replan(goal, again, two))

    other_goal, first, same, other_input = (call.ctx.idempotency_key for call in lab.called("one"))
    assert first == same
    assert len({other_goal, first, other_input, lab.called("two")[0].ctx.idempotency_key}) == 4


class TestBetweenTheLeaseAndTheIntent:
    PAY = task("pay", "pay", input_payload={"amount": 50})

    @pytest.fixture
    async def held(self, lab):
        """An approved payment whose hook has not answered, and a function that lets it."""
        asked, go_on = asyncio.Event(), asyncio.Event()

        async def hook(_):
            asked.set()
            await go_on.wait()

        lab.hook = hook
        goal = await lab.run(self.PAY)
        await lab.bob.approve(goal.approvals[0].approval_id)
        await eventually(asked.is_set)
        assert (attempts(await lab.alice.goal(goal.goal_id), "pay"), await lab.effects(goal)) == (["running"], [])
        return goal, go_on.set

    async def test_e8_a_replan_of_the_input_stops_the_old_call_and_asks_again(self, lab, held):
        goal, release = held
        await lab.replan(goal, self.PAY | {"input_payload": {"amount": 60}}, trigger="reviewer_request")
        release()

        goal = await lab.approve(goal)

        assert (goal.status, attempts(goal, "pay")) == ("completed", ["cancelled", "completed"])
        assert (lab.inputs("pay"), await lab.effects(goal)) == ([{"amount": 60}], [(True, True)])

    async def test_e8_a_pause_stops_the_call_until_the_goal_is_resumed(self, lab, held):
        goal, release = held
        await lab.alice.pause(goal.goal_id)
        release()

        await lab.until(goal, lambda goal: endings(goal) == {"pay": "pending:paused"})
        assert (lab.calls, await lab.effects(goal)) == ([], [])

        goal = await lab.settled(await lab.alice.resume(goal.goal_id))
        assert (goal.status, len(goal.approvals), len(lab.calls)) == ("completed", 1, 1)

    async def test_e8_a_cancellation_stops_the_call(self, lab, held):
        goal, release = held
        await lab.alice.cancel(goal.goal_id)
        release()

        # This one reaches the gate after the first, on the same worker.
        assert (await lab.run(task("later", "mail"))).status == "completed"
        assert (lab.called("pay"), await lab.effects(goal)) == ([], [])

    async def test_e8_a_new_rule_stops_the_call_though_it_was_approved(self, lab, held):
        goal, release = held
        await lab.rules(rule("freeze", "block", "pay"))
        release()

        assert endings(await lab.settled(goal)) == {"pay": "blocked:policy_blocked"}
        assert (lab.calls, await lab.effects(goal)) == ([], [])
        assert of_type(await lab.events(goal), "policy.decided")[-1].payload["stage"] == "gate"
