"""Weeks of an order's life, with the waiting skipped."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from synedrix.testing import Answer, Cancel, Decide, Send, Skip

from .app import app

pytestmark = pytest.mark.asyncio

ORDER = Path(__file__).with_name("goal.yaml")
SHIPPED = Send("order.shipped", 1042, {"tracking": "DHL-7"})
SOLD = ["reserve 2 of desk", "charge 100.00 to visa-4242", "invoice 400.00 for DHL-7"]


@pytest.fixture(autouse=True)
def empty_books(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entries():
    with closing(sqlite3.connect("books.db")) as books:
        return [what for (what,) in books.execute("SELECT what FROM entries ORDER BY rowid")]


async def test_a_customer_pays_after_one_reminder(run_plan):
    goal = await run_plan(ORDER, apps=[app], then=[SHIPPED, Skip(timedelta(days=20)), Send("invoice.paid", 3)])

    assert (goal.status, goal.output) == ("completed", {"invoice": 3, "ruling": None})
    assert entries() == [*SOLD, "remind of 3"]


async def test_finance_rules_on_an_invoice_after_three_reminders(run_plan):
    ruling = Decide("ruling", Answer({"action": "write_off"}), roles=["finance"])

    goal = await run_plan(ORDER, apps=[app], then=[SHIPPED, Skip(timedelta(weeks=6)), ruling])

    assert (goal.status, goal.output) == ("completed", {"invoice": 3, "ruling": "write_off"})
    assert entries() == [*SOLD, *["remind of 3"] * 3, "write_off 3"]


async def test_an_order_that_is_not_shipped_in_time_is_undone(run_plan):
    goal = await run_plan(ORDER, apps=[app], then=[Skip(timedelta(days=5))])

    assert (goal.status, goal.task("fail").reason.message) == ("failed", "Order 1042 was not shipped in time")
    assert entries() == [*SOLD[:2], "reverse 2", "reverse 1"]


async def test_a_cancelled_order_is_undone_in_reverse(run_plan):
    goal = await run_plan(ORDER, apps=[app], then=[SHIPPED, Cancel("The customer sent it back")])

    assert goal.status == "cancelled"
    assert entries() == [*SOLD, "reverse 3", "reverse 2", "reverse 1"]
