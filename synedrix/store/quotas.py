"""Slots, the line for them, and what each tenant is allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from synedrix.domain.records import Goal
from synedrix.domain.scheduling.shares import Share
from synedrix.domain.scheduling.state import Use
from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("quotas")


@dataclass(frozen=True)
class Standing:
    last_start_at: datetime | None
    others_queued: int
    others_running: int
    first_in_line: tuple[str, str] | None
    window_seconds: int | None


async def lock(tx: Transaction, quota_ids: Sequence[str]) -> None:
    await tx.connection.execute(_SQL["lock"], sorted(quota_ids))


async def standing(tx: Transaction, goal_id: str, quota_ids: Sequence[str]) -> dict[str, Standing]:
    rows = await tx.connection.fetch(_SQL["standing"], quota_ids, tx.tenant_id, goal_id)
    return {row[0]: Standing(row[1], row[2], row[3], (row[4], row[5]) if row[4] else None, row[6]) for row in rows}


async def note(
    tx: Transaction, quota_id: str, took: bool, started_at: datetime | None, window_seconds: int | None
) -> None:
    await tx.connection.execute(_SQL["note"], quota_id, tx.tenant_id if took else None, started_at, window_seconds)


async def use(tx: Transaction, goal: Goal, quota_id: str, used: Use, took: bool) -> None:
    await tx.connection.execute(_SQL["use"], tx.tenant_id, goal.goal_id, quota_id, goal.priority, *used, took)


async def leave(tx: Transaction, goal_id: str, quota_ids: Sequence[str]) -> None:
    await tx.connection.execute(_SQL["leave"], tx.tenant_id, goal_id, quota_ids)


async def share(tx: Transaction) -> Share | None:
    row = await tx.connection.fetchrow(_SQL["share"], tx.tenant_id)
    return Share(**row) if row else None


async def set_share(tx: Transaction, new: Share) -> None:
    await tx.connection.execute(_SQL["set_share"], tx.tenant_id, new.concurrency, new.rate, new.top_priority)
