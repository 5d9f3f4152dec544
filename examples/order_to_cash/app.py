"""Selling on account. A SQLite file in the current folder stands in for the warehouse, the card and the books."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from synedrix import App, Context, flow

app = App("order_to_cash")

Action = Literal["write_off", "collect"]


class Line(BaseModel):
    sku: str
    count: int
    price: Decimal


class Quote(BaseModel):
    deposit: Decimal
    balance: Decimal


class Shipment(BaseModel):
    tracking: str


class Ruling(BaseModel):
    action: Action


def book(ctx: Context, what: str) -> int:
    """The entry's number. A repeat finds the first entry, which is what makes each tool idempotent."""
    with closing(sqlite3.connect("books.db")) as books, books:
        books.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT UNIQUE, what TEXT)")
        books.execute("INSERT OR IGNORE INTO entries VALUES (?, ?)", (ctx.idempotency_key, what))
        return books.execute("SELECT rowid FROM entries WHERE key = ?", (ctx.idempotency_key,)).fetchone()[0]


@app.function("orders.quote", inline=True)
def quote(lines: list[Line]) -> Quote:
    total = sum((line.count * line.price for line in lines), Decimal(0))
    deposit = round(total / 5, 2)
    return Quote(deposit=deposit, balance=total - deposit)


@app.tool("stock.reserve", side_effect_class="low", idempotent=True)
def reserve(ctx: Context, line: Line) -> int:
    return book(ctx, f"reserve {line.count} of {line.sku}")


@app.tool("cards.charge", side_effect_class="low", idempotent=True)
def charge(ctx: Context, card: str, amount: Decimal) -> int:
    return book(ctx, f"charge {amount:.2f} to {card}")


@app.tool("invoices.issue", side_effect_class="low", idempotent=True)
def issue(ctx: Context, amount: Decimal, tracking: str) -> int:
    return book(ctx, f"invoice {amount:.2f} for {tracking}")


@app.tool("invoices.remind", side_effect_class="low", idempotent=True)
def remind(ctx: Context, invoice: int) -> int:
    return book(ctx, f"remind of {invoice}")


@app.tool("invoices.close", side_effect_class="low", idempotent=True)
def close(ctx: Context, invoice: int, action: Action) -> int:
    return book(ctx, f"{action} {invoice}")


@app.tool("books.reverse", side_effect_class="low", idempotent=True)
def reverse(ctx: Context, entry: int) -> int:
    return book(ctx, f"reverse {entry}")


@flow.group
def dun(invoice: int):
    """Waits two weeks for the money, and reminds the customer if it has not come."""
    paid = flow.receive("invoice.paid", key=invoice)
    overdue = flow.wait(timedelta(days=14), task_id="overdue")
    flow.race(paid, overdue)
    flow.task(remind(invoice), requires=overdue)
    return {"payment": flow.outcome(paid).status}


@app.recipe("orders.fulfil")
def fulfil(order_id: int, card: str, lines: list[Line]):
    """Take an order from stock to cash."""
    price = quote(lines)
    stock = flow.for_each(lines, reserve, max_items=100, compensation=reverse)
    deposit = flow.task(charge(card, price.deposit), requires=stock, retry=3, compensation=reverse)

    with flow.requires(deposit):
        shipped = flow.receive("order.shipped", key=order_id, schema=Shipment)
        deadline = flow.wait(timedelta(days=5), task_id="deadline")
    flow.race(shipped, deadline)
    with flow.requires(deadline):
        flow.call("core.fail", message=flow.text("Order ", order_id, " was not shipped in time"))

    invoice = flow.task(issue(price.balance, shipped.payload.tracking), compensation=reverse)
    dunning = flow.repeat(
        lambda: dun(invoice), until=lambda last, round: (last.payment == "succeeded") | (round == 2), max_times=3
    )
    with flow.when(dunning.payment != "succeeded"):
        question = flow.text("Invoice ", invoice, " is unpaid after six weeks. What now?")
        ruling = flow.ask(question, Ruling, approval={"roles": ["finance"]}, task_id="ruling")
        close(invoice, ruling.answer.action)
    return {"invoice": invoice, "ruling": ruling.answer.action}
