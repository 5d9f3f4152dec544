"""The one queue of due work, which all workers share."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from synedrix.domain.statuses import DueKind
from synedrix.store import queries
from synedrix.store.database import Connection

_SQL = queries.load("due")


class Due(NamedTuple):
    tenant_id: str
    kind: DueKind
    subject: str
    due_at: datetime
    attempts: int
    line: str


async def add(connection: Connection, tenant_id: str, kind: DueKind, subject: str, in_seconds: float = 0) -> None:
    await connection.execute(_SQL["add"], tenant_id, kind, subject, in_seconds)


async def take(
    connection: Connection, terms: Mapping[DueKind, tuple[int, float]], under_way: Sequence[str], most: int
) -> list[Due]:
    """Of the lines that have least under way first."""
    return [Due(*row) for row in await connection.fetch(_SQL["take"], terms, under_way, most)]


async def finish(connection: Connection, due: Due) -> None:
    await connection.execute(_SQL["finish"], *due[:4])


async def drop(connection: Connection, tenant_id: str, kind: DueKind, subject: str) -> None:
    await connection.execute(_SQL["drop"], tenant_id, kind, subject)
