"""The app behind the frozen goals. They are bound to what it declares, so add to it and change nothing."""

import asyncio
import json
import os
from decimal import Decimal
from pathlib import Path

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from synedrix import App, Context, Escalate, Partial, TaskError, Wait
from synedrix.agents import Hierarchical, Role
from synedrix.testing import ScriptedModel, ToolCall

app = App("desk")


def note(**call):
    with Path(os.environ["SHOP_CALLS"]).open("a") as calls:
        calls.write(json.dumps(call) + "\n")


def act(ctx, tool, to):
    """`to` says whom the call is for, and no two effects share one."""
    note(tool=tool, to=to, key=ctx.idempotency_key, approvers=sorted(ctx.approvers), token=ctx.wait_token)
    return f"{tool} {to}"


async def hang_until_killed():
    if os.environ.get("SHOP_HANGS"):
        await asyncio.Event().wait()


@app.tool("shop.pay", side_effect_class="irreversible")
def pay(ctx: Context, to: str, amount: Decimal) -> str:
    ctx.emit("payment.made", {"amount": amount})
    return f"{act(ctx, 'pay', to)} {amount}"


@app.tool("shop.notify", side_effect_class="low")
def notify(ctx: Context, to: str) -> str:
    return act(ctx, "notify", to)


@app.tool("shop.fax", side_effect_class="low")
def fax(ctx: Context, to: str) -> str:
    act(ctx, "fax", to)
    raise TimeoutError("the line went dead")


@app.tool("shop.ship", side_effect_class="low", idempotent=True)
async def ship(ctx: Context, to: str) -> str:
    result = act(ctx, "ship", to)
    await hang_until_killed()
    return result


@app.tool("shop.print", side_effect_class="low")
async def print_label(ctx: Context, to: str) -> str:
    result = act(ctx, "print", to)
    await hang_until_killed()
    return result


@app.tool("shop.reserve", side_effect_class="low", idempotent=True, concurrency=1)
async def reserve(ctx: Context, to: str) -> str:
    result = act(ctx, "reserve", to)
    await hang_until_killed()
    return result


@app.tool("shop.book", side_effect_class="low", idempotent=True)
def book(ctx: Context, to: str) -> str:
    result = act(ctx, "book", to)
    if ctx.attempt == 1:
        raise TaskError("busy", "try again", retryable=True)
    return result


@app.tool("shop.export", side_effect_class="low", idempotent=True)
def export(ctx: Context, to: str, seconds: int) -> str:
    result = act(ctx, "export", to)
    if ctx.wait_token is None:
        raise Wait(seconds=seconds, token="job-7")
    return f"{result} {ctx.wait_token}"


@app.tool("shop.discount", side_effect_class="low")
def discount(ctx: Context, to: str) -> str:
    if not ctx.escalation_approved:
        raise Escalate("this is more than usual")
    return act(ctx, "discount", to)


@app.function("shop.count")
def count():
    return Partial({"counted": 2}, [TaskError("shelf_locked", "one shelf was locked")])


app.recipe(
    "settle",
    {
        "tasks": [
            {
                "task_id": "tell",
                "required_capability": "shop.notify",
                "input_payload": {"to": {"$from": "goal.input.to"}},
            },
            {
                "task_id": "pay",
                "required_capability": "shop.pay",
                "input_payload": {"to": {"$from": "goal.input.to"}, "amount": 70},
                "requires": ["tell"],
            },
        ],
        "output": {"$from": "pay.result"},
    },
    parameters={"to": "string"},
)


def clerk(second_call):
    """Notifies, makes a second call, and answers with both results. Each turn is noted, so a lost checkpoint shows."""

    def script(messages):
        to = next(message.text for message in messages if message.type == "human").split("@")[1]
        results = [message.text for message in messages if message.type == "tool"]
        note(tool="model", to=to, turn=len(results))
        return [ToolCall("shop.notify", to=to), second_call(to), " and ".join(results)][len(results)]

    return ScriptedModel(script)


def supervise(messages):
    if messages[-1].type == "tool":
        return messages[-1].text
    return ToolCall("delegate_to_clerk", task=messages[-1].text)


def own_graph(model, tools):
    def think(state: MessagesState):
        return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node(think).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    return graph


payer = clerk(lambda to: ToolCall("shop.pay", to=to, amount=50))
shipper = clerk(lambda to: ToolCall("shop.ship", to=to))
team = Hierarchical([Role("clerk", "You pay.", model=payer, tools=["shop.notify", "shop.pay"])])
acting = {"tools": [notify, pay, ship], "decision_scope": "execute"}
app.agent("desk.pay", agent_id="desk-agt-001", model=payer, **acting)
app.agent("desk.own", agent_id="desk-agt-002", model=payer, graph=own_graph, **acting)
app.agent("desk.team", agent_id="desk-agt-003", model=ScriptedModel(supervise), pattern=team, **acting)
app.agent("desk.ship", agent_id="desk-agt-004", model=shipper, **acting)
