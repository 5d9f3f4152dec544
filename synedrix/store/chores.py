"""Work that must follow a commit, or recur."""

from datetime import datetime
from typing import NamedTuple

from synedrix.domain.statuses import ChoreKind
from synedrix.store import queries
from synedrix.store.database import Connection

_SQL = queries.load("chores")


class Chore(NamedTuple):
    tenant_id: str
    kind: ChoreKind
    subject: str
    due_at: datetime


async def add(connection: Connection, tenant_id: str, kind: ChoreKind, subject: str, in_seconds: float = 0) -> None:
    await connection.execute(_SQL["add"], tenant_id, kind, subject, in_seconds)


async def take_due(connection: Connection, most: int, put_off_seconds: float) -> list[Chore]:
    return [Chore(*row) for row in await connection.fetch(_SQL["take_due"], most, put_off_seconds)]


async def finish(connection: Connection, chore: Chore) -> None:
    await connection.execute(_SQL["finish"], *chore)
