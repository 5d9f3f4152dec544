"""Which goal runs for which task's call."""

from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("sub_goals")


async def of_call(tx: Transaction, call_key: str) -> str | None:
    found: str | None = await tx.connection.fetchval(_SQL["of_call"], tx.tenant_id, call_key)
    return found


async def share(tx: Transaction, call_key: str, goal_key: str, goal_id: str, task_id: str) -> None:
    await leave(tx, call_key)
    await tx.connection.execute(_SQL["share"], tx.tenant_id, call_key, goal_key, goal_id, task_id)


async def leave(tx: Transaction, call_key: str) -> bool:
    """Whether another call still has the same goal."""
    return bool(await tx.connection.fetchval(_SQL["leave"], tx.tenant_id, call_key))


async def callers(tx: Transaction, goal_id: str) -> list[tuple[str, str]]:
    """The goal and the task of each."""
    return [(row[0], row[1]) for row in await tx.connection.fetch(_SQL["callers"], tx.tenant_id, goal_id)]
