"""Schedules, each with the last time that it fired for."""

from datetime import datetime

from synedrix.domain.governance.principals import Principal
from synedrix.domain.plans.schedules import NewSchedule, Schedule
from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("schedules")


async def add(tx: Transaction, schedule_id: str, new: NewSchedule, who: Principal, key_hash: bytes) -> Schedule:
    values = (who.business_instance_id, who.name, new.cron, new.time_zone, new.goal, key_hash)
    return Schedule(**await tx.connection.fetchrow(_SQL["add"], tx.tenant_id, schedule_id, *values))


async def of_tenant(tx: Transaction, only: str | None = None) -> list[Schedule]:
    return [Schedule(**row) for row in await tx.connection.fetch(_SQL["of_tenant"], tx.tenant_id, only)]


async def remove(tx: Transaction, schedule_id: str) -> None:
    await tx.connection.execute(_SQL["remove"], tx.tenant_id, schedule_id)


async def fired(
    tx: Transaction, schedule_id: str, time: datetime | None, goal_id: str | None, error: str | None
) -> None:
    await tx.connection.execute(_SQL["fired"], tx.tenant_id, schedule_id, goal_id, error, time)
