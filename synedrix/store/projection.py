"""The goals that the projection has yet to catch up with."""

from collections.abc import Sequence

from synedrix.domain.scheduling.state import graph_id
from synedrix.domain.values import Json
from synedrix.store import payloads, queries
from synedrix.store.database import Connection, Transaction

_SQL = queries.load("projection")


async def note_all(tx: Transaction) -> list[str]:
    return [row[0] for row in await tx.connection.fetch(_SQL["note_all"], tx.tenant_id)]


async def projected(connection: Connection, tenant_id: str, goal_id: str, sequence: int, again_in: float) -> None:
    await connection.execute(_SQL["caught_up"], tenant_id, goal_id, sequence)
    await connection.execute(_SQL["still_behind"], tenant_id, goal_id, again_in)


async def backlog(connection: Connection, tenant_id: str | None) -> tuple[int, float]:
    """How many goals wait, and the seconds that the oldest has."""
    count, seconds = await connection.fetchrow(_SQL["backlog"], tenant_id)
    return count, seconds


async def outcomes(tx: Transaction, goal_id: str, outcome_ids: Sequence[str]) -> dict[str, Json]:
    """Without their results."""
    rows = await payloads.rows(tx, _SQL["outcomes"], graph_id(goal_id), outcome_ids)
    return {row["outcome_id"]: row for row in rows}
