"""Paying suppliers. A SQLite file in the current folder stands in for the bank."""

import sqlite3
from contextlib import closing
from decimal import Decimal

from pydantic import BaseModel

from synedrix import App, Context, TaskError

app = App("payments")

CLOSED_ACCOUNTS = {"ACC-3001"}


class Transfer(BaseModel):
    reference: str
    amount: Decimal


@app.tool("bank.transfer", side_effect_class="irreversible", idempotent=True)
def transfer(ctx: Context, payee: str, account: str, amount: Decimal) -> Transfer:
    if account in CLOSED_ACCOUNTS:
        raise TaskError("account_closed", f"the bank returned the transfer to {account}")
    with closing(sqlite3.connect("bank.db")) as bank, bank:
        bank.execute("CREATE TABLE IF NOT EXISTS transfers (key TEXT UNIQUE, payee TEXT, account TEXT, amount TEXT)")
        # The unique key is what makes this tool idempotent: a repeat finds the first transfer.
        entry = (ctx.idempotency_key, payee, account, str(amount))
        bank.execute("INSERT OR IGNORE INTO transfers VALUES (?, ?, ?, ?)", entry)
        [number] = bank.execute("SELECT rowid FROM transfers WHERE key = ?", entry[:1]).fetchone()
    return Transfer(reference=f"TR-{number:04}", amount=amount)


@app.function("books.total", inline=True)
def total(transfers: list[Transfer | None]) -> Decimal:
    return sum((transfer.amount for transfer in transfers if transfer), Decimal(0))
