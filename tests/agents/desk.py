"""A tenant with three tools that count their calls, and one agent in any topology."""

from decimal import Decimal

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from synedrix import Context
from synedrix.agents import Consensus, Hierarchical, Iterative, ReflectAndRevise, Role
from synedrix.testing import ScriptedModel, ToolCall
from tests.plans.support import task
from tests.tenants import eventually

LOOKUP = ToolCall("orders.lookup", order_id=7)
MAIL = ToolCall("mail.send", text="hello")
REFUND = ToolCall("payments.refund", amount=10)


def turns(*replies):
    """Stateless, as a real model is: its reply depends on how many turns the messages hold. At the end, "done"."""
    return ScriptedModel(lambda messages: [*replies, "done"][sum(isinstance(m, AIMessage) for m in messages)])


def saying(reply):
    return ScriptedModel(lambda messages: reply)


def told(model):
    """What the model was last told of its calls."""
    return [message.content for message in model.requests[-1] if isinstance(message, ToolMessage)]


def own_graph(model, tools):
    def think(state):
        return {"messages": [model.bind_tools(tools).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
    return graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")


def _consensus(model, tools):
    others = [Role(name, model=saying("done")) for name in ("second", "third")]
    return {"model": model, "pattern": Consensus([Role("first", tools=tools), *others], quorum=3)}


def _hierarchical(model, tools):
    supervisor = turns(ToolCall("delegate_to_clerk", task="see to it"))
    return {"model": supervisor, "pattern": Hierarchical([Role("clerk", model=model, tools=tools)])}


TOPOLOGIES = {
    "loop": lambda model, tools: {"model": model},
    "iterative": lambda model, tools: {"model": model, "pattern": Iterative(lambda answer: answer == "done")},
    "reflect": lambda model, tools: {
        "model": model,
        "pattern": ReflectAndRevise(Role("critic", model=saying({"score": 1, "notes": ""}))),
    },
    "consensus": _consensus,
    "hierarchical": _hierarchical,
    "own": lambda model, tools: {"model": model, "graph": own_graph},
    "prebuilt": lambda model, tools: {"model": model, "graph": create_agent},
}


class Desk:
    def __init__(self, tenant):
        self.tenant, self.app, self.calls = tenant, tenant.app, []
        self.alice, self.bob, self.admin = tenant.alice, tenant.bob, tenant.admin
        # Called inside each tool, with its context.
        self.meanwhile = None

        async def count(ctx, name, value):
            self.calls.append((name, value))
            if self.meanwhile:
                await self.meanwhile(ctx, name)

        @self.app.function("orders.lookup")
        async def lookup(ctx: Context, order_id: int) -> dict:
            """An order's total."""
            await count(ctx, "lookup", order_id)
            return {"total": Decimal("59.90")}

        @self.app.tool("mail.send", side_effect_class="low")
        async def mail(ctx: Context, text: str) -> str:
            await count(ctx, "mail", text)
            return "sent"

        @self.app.tool("payments.refund", side_effect_class="irreversible", idempotent=True)
        async def refund(ctx: Context, amount: Decimal) -> str:
            await count(ctx, "refund", amount)
            return f"refunded {amount}"

        self.tools = [lookup, mail, refund]

    def declare(self, model, topology="loop", **options):
        usual = {"agent_id": "sup-agt-001", "decision_scope": "execute", "tools": self.tools}
        self.app.agent("support", **usual | TOPOLOGIES[topology](model, self.tools) | options)

    async def serve(self, model, topology="loop", settings=None, **options):
        self.declare(model, topology, **options)
        await self.tenant.serve(model_retry_seconds=0.01, **settings or {})

    def plan(self, **fields):
        return {"tasks": [task("a", "support", **{"input_payload": {"question": "Where is it?"}} | fields)]}

    async def run(self, **fields):
        return await self.alice.run(self.plan(**fields))

    async def decide(self, goal, answer="approve", **more):
        await getattr(self.bob, answer)((await self.tenant.request(goal)).approval_id, **more)
        return await self.alice.wait(goal.goal_id)

    async def ended(self, goal):
        return await self.tenant.until(goal, lambda view: view.status not in ("active", "suspended"))

    async def outcome(self, goal):
        return (await self.alice.outcomes(goal.goal_id))[-1]

    async def events(self, goal, event_type):
        return [event for event in await self.tenant.events(goal) if event.event_type == event_type]

    async def called(self, count):
        await eventually(lambda: len(self.calls) >= count)

    async def forbid(self, capability, **rule):
        rules = [{"rule_id": "r", "capability": capability, "decision": "block", "reason": "not here"} | rule]
        await self.admin.apply_policy({"policy_id": "p", "rules": rules})
