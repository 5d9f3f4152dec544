"""Which goal runs for which task's call."""

from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("sub_goals")


async def of_call(tx: Transaction, call_key: str) -> tuple[str | None, bool]:
    return await under_key(tx, await tx.connection.fetchval(_SQL["key_of_call"], tx.tenant_id, call_key))


async def under_key(tx: Transaction, key: str) -> tuple[str | None, bool]:
    """The goal, and whether another may take its place with nothing done twice."""
    _, goal_id, is_void = await tx.connection.fetchrow(_SQL["under_key"], tx.tenant_id, key) or (key, None, False)
    return goal_id, is_void


async def key_in_force(tx: Transaction, key: str) -> str:
    latest, goal_id, is_void = await tx.connection.fetchrow(_SQL["under_key"], tx.tenant_id, key) or (key, None, False)
    return f"{key}>{goal_id}" if is_void else str(latest)


async def share(tx: Transaction, call_key: str, goal_key: str, goal_id: str, task_id: str) -> None:
    await leave(tx, call_key)
    await tx.connection.execute(_SQL["share"], tx.tenant_id, call_key, goal_key, goal_id, task_id)


async def leave(tx: Transaction, call_key: str) -> bool:
    """Whether another call still has the same goal."""
    return bool(await tx.connection.fetchval(_SQL["leave"], tx.tenant_id, call_key))


async def callers(tx: Transaction, goal_id: str) -> list[tuple[str, str]]:
    """The goal and the task of each."""
    return [(row[0], row[1]) for row in await tx.connection.fetch(_SQL["callers"], tx.tenant_id, goal_id)]
