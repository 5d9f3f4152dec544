"""An agent that waits for a person while its code is deployed anew, or its goal is cancelled."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from synedrix import App
from tests.agents.desk import MAIL, REFUND, Desk, own_graph, turns
from tests.engine.histories import at_rest


def renamed(model, tools):
    def think(state):
        return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("act", ToolNode(tools)).add_edge("act", "think")
    return graph.add_edge(START, "think").add_conditional_edges(
        "think", tools_condition, {"tools": "act", "__end__": "__end__"}
    )


def nested(build):
    return lambda model, tools: (
        StateGraph(MessagesState).add_node("inner", build(model, tools).compile()).add_edge(START, "inner")
    )


def redeployed(desk, graph, **version):
    desk.tenant.app = App("shop", tenant=desk.tenant.id, **version)
    (new := Desk(desk.tenant)).declare(turns(MAIL, REFUND), graph=graph)
    return new


@pytest.mark.parametrize(("before", "after"), [(own_graph, renamed), (nested(own_graph), nested(renamed))])
async def test_a_renamed_tool_node_stops_the_task_and_the_old_code_can_go_on(desk, before, after):
    desk.declare(turns(MAIL, REFUND), graph=before)
    async with desk.tenant.worker():
        goal = await desk.run()
        await at_rest(desk.tenant, goal, desk.app)

    new = redeployed(desk, after)
    async with desk.tenant.worker():
        stopped = await new.decide(goal)
        await at_rest(desk.tenant, goal, new.app)

    assert (stopped.status, new.calls) == ("failed", [])
    assert "code has changed" in stopped.task("a").reason.message
    await desk.tenant.serve(desk.app)
    await desk.alice.replan(goal.goal_id, desk.plan(), trigger="recoverable_failure", reason="the old code is back")
    assert ((await desk.ended(goal)).status, desk.calls) == ("completed", [("mail", "hello"), ("refund", 10)])


async def test_an_upgrade_sends_no_mail_again(desk):
    desk.declare(turns(MAIL, REFUND), graph=own_graph)
    async with desk.tenant.worker():
        goal = await desk.run()
        await at_rest(desk.tenant, goal, desk.app)
    new = redeployed(desk, own_graph, version="2")
    await desk.tenant.serve()

    assert (await desk.alice.upgrade(goal.goal_id, dry_run=True)).graph.graph_version == 1
    assert (await desk.alice.upgrade(goal.goal_id)).diff.changed == {"a": ["executor"]}

    await new.decide(goal)
    assert ((await new.ended(goal)).status, desk.calls, new.calls) == (
        "completed",
        [("mail", "hello")],
        [("refund", 10)],
    )


async def test_a_cancelled_goal_keeps_no_checkpoints(desk):
    await desk.serve(turns(MAIL, REFUND))
    goal, parts = await desk.run(), "SELECT FROM runtime.checkpoint_parts"
    assert await desk.tenant.rows(parts)

    await desk.alice.cancel(goal.goal_id)

    assert await desk.tenant.rows(parts) == []
