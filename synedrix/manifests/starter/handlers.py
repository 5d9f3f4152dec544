"""The code behind the tools. Its type hints are their contracts."""

from decimal import Decimal

from pydantic import BaseModel

from synedrix import Context


class Order(BaseModel):
    amount: Decimal


def lookup(order_id: int) -> Order:
    """What an order cost."""
    return Order(amount=Decimal("59.90") * (order_id % 10))


def refund(ctx: Context, order_id: int, amount: Decimal) -> dict[str, str]:
    """Pay an amount back."""
    # Your payment provider goes here, given ctx.idempotency_key.
    return {"refund_id": f"RF-{order_id}"}
