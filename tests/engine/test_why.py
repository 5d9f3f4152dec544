"""`why` names which of the seven runnability conditions fails, and what would help."""

from tests.engine.lab import retire
from tests.plans.support import cond, edge, ref, task
from tests.tenants import endings


async def why(tenant, goal, task_id):
    """The numbers of the conditions that fail, and what is said about it."""
    answer = await tenant.alice.why(goal.goal_id, task_id)
    assert [check.number for check in answer.conditions] == [1, 2, 3, 4, 5, 6, 7]
    failing = {check.number for check in answer.conditions if check.holds is False}
    assert answer.runnable == (not failing)
    return failing, f"{answer.summary} {answer.remedy}"


async def test_1_a_task_that_has_ended_or_awaits_its_retry(lab):
    later = {"max_attempts": 2, "backoff_ms": 3_600_000}
    goal = await lab.submit(task("broken", "core.fail"), task("later", "core.fail", retry=later))
    await lab.until(goal, lambda goal: [task.status for task in goal.tasks] == ["failed", "retrying"])

    for name, advice in (("broken", "recoverable_failure"), ("later", "is retried at")):
        failing, said = await why(lab, goal, name)
        assert (failing, advice in said) == ({1}, True), said


async def test_2_a_dependency_that_is_unfinished_or_has_failed(lab):
    waits, blocked = task("waits", requires=["gate"]), task("blocked", requires=["broken"])
    goal = await lab.run(task("gate", approval_mode="hitl"), task("broken", "core.fail"), waits, blocked)

    assert await why(lab, goal, "waits") == (
        {2},
        f'it waits for "gate" (waiting_approval) synedrix why {goal.goal_id} gate',
    )
    failing, said = await why(lab, goal, "blocked")
    assert (failing, '"broken" failed' in said) == ({1, 2}, True)


async def test_3_a_condition_that_is_false_or_unknown(lab):
    branches = [task(key, when=cond(f"facts.result.{key}", "eq", 2)) for key in ("n", "typo")]
    goal = await lab.run(task("facts", input_payload={"n": 1}), *branches)

    for name, advice in (("n", "was not taken"), ("typo", "facts.result.typo")):
        failing, said = await why(lab, goal, name)
        assert (failing, advice in said) == ({1, 3}, True), said


async def test_4_governance_that_waits_for_votes_or_has_denied(lab):
    tasks = [
        task("pay", "pay", approval={"quorum": 2}),
        task("review", input_payload={"decision": "deny"}),
        task("ship"),
    ]
    goal = await lab.run(*tasks, edges=[edge("review", "ship", "governance")])
    request = await lab.bob.approve(goal.approvals[0].approval_id)

    failing, said = await why(lab, goal, "pay")
    assert failing == {4}
    assert said.endswith(f"(votes: 1 of 2 from approver) synedrix approve {request.approval_id}")
    assert (await why(lab, goal, "ship"))[0] == {1, 4}


async def test_5_an_executor_that_no_worker_offers(acme):
    acme.app.function("quote")(lambda: 1)
    await retire(acme, acme.app)
    goal = await acme.alice.submit({"tasks": [task("quote", "quote")]})
    await acme.until(goal, lambda goal: endings(goal) == {"quote": "pending:executor_unavailable"})

    failing, said = await why(acme, goal, "quote")

    assert (failing, "Start a worker" in said) == ({5}, True)
    await acme.alice.cancel(goal.goal_id)


async def test_6_an_input_that_is_missing_or_invalid(lab):
    naps = [task(key, "core.sleep", input_payload={"seconds": ref(f"facts.result.{key}")}) for key in ("text", "typo")]
    goal = await lab.run(task("facts", input_payload={"text": "soon"}), *naps)

    for name, cause in (("text", "input.seconds"), ("typo", "facts.result.typo has no value")):
        failing, said = await why(lab, goal, name)
        assert (failing, cause in said) == ({1, 6}, True), said


async def test_7_a_goal_that_is_paused_or_cancelled(lab):
    goal = await lab.run(task("pay", "pay"))
    await lab.alice.pause(goal.goal_id)
    await lab.approve(goal)
    assert await why(lab, goal, "pay") == ({7}, f"the goal is paused synedrix resume {goal.goal_id}")

    await lab.alice.cancel(goal.goal_id)
    assert (await why(lab, goal, "pay"))[0] == {1, 7}
