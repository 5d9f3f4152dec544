"""The agents that only recommend, on real runs, and Chat."""

import pytest

from synedrix.agents import assistants
from synedrix.builtins.insights import READERS
from synedrix.testing import ToolCall
from tests.agents.desk import LOOKUP, told, turns
from tests.memory.support import calling
from tests.plans.support import task


async def test_figures_come_from_the_runs_within_a_keys_reach(desk, new_tenant):
    await desk.serve(turns(LOOKUP))
    naps = [task(f"n{n}", "core.sleep", input_payload={"seconds": 0.05}, approval_mode="hitl") for n in range(5)]
    goal = await desk.alice.run({"tasks": [*naps, *(task(f"f{n}", "core.fail") for n in range(5))]})
    for request in goal.approvals:
        await desk.bob.approve(request.approval_id)
    await desk.ended(goal)
    used = (await desk.outcome(await desk.run())).execution_context["token_usage"]

    fail, nap, lookup, agent = (await desk.alice.insights()).capabilities

    assert (fail.success_rate, nap.success_rate, nap.runs, nap.approvals) == (0, 1, 5, 5)
    assert (lookup.capability, lookup.runs) == ("orders.lookup", 1)
    assert nap.median_seconds >= 0.05 and nap.median_approval_seconds > 0
    assert (agent.tokens, agent.success_rate) == (used["input_tokens"] + used["output_tokens"], None)
    assert (await desk.alice.advise("core.sleep")).recommended.runs == 5
    assert (await desk.alice.forecast(goal.goal_id)).note == "it is failed"
    for outsider in (await desk.tenant.client("eva", "viewer", business_instance_id="eu"), (await new_tenant()).alice):
        assert (await outsider.insights()).capabilities == []


async def test_a_timer_is_forecast_with_no_history(acme):
    goal = await acme.alice.submit(calling("core.wait", seconds=600))
    goal = await acme.until(goal, lambda view: view.executions and view.executions[0].status == "waiting")

    found = await acme.alice.forecast(goal.goal_id)

    assert 599 < (found.likely - goal.executions[0].started_at).total_seconds() < 640


async def test_chat_reads_its_tenants_goals_with_every_tool_and_no_others(desk, new_tenant):
    failing = calling("core.fail", message="the bank is shut")
    own, foreign = await desk.alice.run(failing), await (await new_tenant()).alice.run(failing)
    arguments = {"executors": {"capability": "core.fail"}, "why": {"goal_id": own.goal_id, "task_id": "a"}}
    arguments |= {name: {"goal_id": own.goal_id} for name in ("forecast", "read")}
    calls = {name: ToolCall(name, **arguments.get(name.rpartition(".")[2], {})) for name in READERS}
    model = turns([*calls.values(), ToolCall("core.goals.read", goal_id=foreign.goal_id)])
    await desk.tenant.serve(assistants(model, tenant=desk.tenant.id))

    goal = await desk.alice.run(calling("os.chat", question="What failed?"))

    *answers, of_the_other = told(model)
    assert (goal.output, [answer[0] in "[{" for answer in answers]) == ("done", [True] * len(READERS))
    assert "the bank is shut" in dict(zip(calls, answers, strict=True))["core.goals.read"]
    assert "no such goal" in of_the_other and foreign.goal_id not in "".join(answers)


@pytest.mark.parametrize("tool", ["core.memory.propose", "core.memory.erase"])
def test_chat_refuses_to_start_with_a_write_tool(tool):
    with pytest.raises(ValueError, match="decision_scope"):
        assistants(turns(), chat_tools=[tool])
