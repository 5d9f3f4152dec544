"""An app to write recipes against."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from synedrix import App, Context
from synedrix.testing import ScriptedModel

shop = App("shop")


class Line(BaseModel):
    sku: str
    count: int = 1


class Order(BaseModel):
    total: Decimal
    urgent: bool
    coupon: str | None
    status: Literal["open", "paid"]
    lines: list[Line]


class Receipt(BaseModel):
    id: str


class Page(BaseModel):
    next: str | None


@shop.function("orders.lookup")
async def lookup(order_id: int) -> Order:
    """Finds an order."""
    return Order(total=80, urgent=False, coupon=None, status="open", lines=[Line(sku="A"), Line(sku="B", count=0)])


@shop.tool("payments.charge", side_effect_class="low", idempotent=True)
def charge(ctx: Context, amount: Decimal, note: str = "") -> Receipt:
    return Receipt(id=f"ch-{amount}")


@shop.tool("payments.refund", side_effect_class="low", idempotent=True)
def refund(charge_id: str) -> None: ...


@shop.tool("stock.reserve", side_effect_class="low")
def reserve(line: Line) -> Receipt:
    return Receipt(id=f"{line.sku}x{line.count}")


@shop.function("crm.list")
def page(cursor: str | None = None) -> Page:
    return Page(next=None if cursor else "b")


@shop.function("notes.echo")
def echo(value: object = None):
    return value


shop.agent("support.answer", agent_id="shop-agt-001", model=ScriptedModel([]), input=Receipt, output=Page, tools=[page])
