"""A support agent that may refund, once a person agrees. Set MODEL, such as openai:gpt-5, to use a real model."""

import json
import os
from decimal import Decimal

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from synedrix import App, Context, TaskError
from synedrix.testing import ScriptedModel, ToolCall

app = App("support")

TOTALS = {1042: Decimal("59.90")}


class Ticket(BaseModel):
    order_id: int
    complaint: str


class Reply(BaseModel):
    text: str
    refunded: bool


@app.function("orders.lookup")
def lookup(order_id: int) -> dict[str, Decimal]:
    """What the customer paid for an order."""
    if order_id not in TOTALS:
        raise TaskError("no_such_order", f"there is no order {order_id}")
    return {"total": TOTALS[order_id]}


@app.tool("orders.refund", side_effect_class="irreversible", idempotent=True)
def refund(ctx: Context, order_id: int, amount: Decimal) -> str:
    """Pay an amount back to the customer."""
    return f"RF-{ctx.idempotency_key[:6]}"


def stand_in(messages: list[BaseMessage]) -> object:
    """Says what a model might, so that the example needs no API key."""
    order_id, last = json.loads(messages[1].text)["order_id"], messages[-1]
    if last.type == "human":
        return ToolCall("orders.lookup", order_id=order_id)
    if last.text.startswith("Error"):
        return Reply(text="I am sorry, I cannot refund this order.", refunded=False)
    if last.name == "orders-lookup":
        return ToolCall("orders.refund", order_id=order_id, amount=json.loads(last.text)["total"])
    return Reply(text="Your money is on its way.", refunded=True)


app.agent(
    "support.answer",
    agent_id="sup-agt-001",
    model=os.environ.get("MODEL") or ScriptedModel(stand_in),
    instructions="You answer a shop's customers. Refund an order in full if it arrived damaged.",
    input=Ticket,
    output=Reply,
    tools=[lookup, refund],
    decision_scope="execute",
)
