"""Schedules and their runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from synedrix.domain.governance.principals import Principal
from synedrix.domain.plans.schedule_runs import Agenda
from synedrix.domain.plans.schedules import NewSchedule, Run, Schedule
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.store import queries, registry
from synedrix.store.database import Transaction

_SQL = queries.load("schedules")
_CHANGING = ("paused", "last_fired_at", "last_goal_id", "last_error", "not_run", "not_run_total")


async def add(tx: Transaction, schedule_id: str, new: NewSchedule, who: Principal, key_hash: bytes) -> Schedule:
    values = (who.business_instance_id, who.name, new.cron, new.time_zone, new.goal, new.overlap, new.catch_up_ms)
    return Schedule(**await tx.connection.fetchrow(_SQL["add"], tx.tenant_id, schedule_id, *values, key_hash))


async def count(tx: Transaction) -> int:
    return int(await tx.connection.fetchval(_SQL["count"], tx.tenant_id))


async def of_tenant(tx: Transaction, only: str | None = None) -> list[Schedule]:
    return [Schedule(**row) for row in await tx.connection.fetch(_SQL["of_tenant"], tx.tenant_id, only)]


async def remove(tx: Transaction, schedule_id: str) -> None:
    # Locked first, so that the runs of a turn under way are seen.
    await tx.connection.execute(_SQL["lock"], tx.tenant_id, schedule_id)
    await tx.connection.execute(_SQL["remove"], tx.tenant_id, schedule_id)


async def run(tx: Transaction, schedule_id: str, time: datetime) -> Run | None:
    row = await tx.connection.fetchrow(_SQL["run"], tx.tenant_id, schedule_id, time)
    return Run(**row) if row else None


async def used_keys(tx: Transaction, idempotency_keys: list[str]) -> list[str]:
    return [row[0] for row in await tx.connection.fetch(_SQL["used_keys"], tx.tenant_id, idempotency_keys)]


@asynccontextmanager
async def agenda(tx: Transaction, schedule_id: str) -> AsyncIterator[Agenda | None]:
    """Under the schedule's lock, unless it has been removed. What changes in it is stored."""
    key, connection = (tx.tenant_id, schedule_id), tx.connection
    if not (row := await connection.fetchrow(_SQL["lock"], *key)):
        yield None
        return
    schedule, (_, now) = Schedule(**row), await registry.revision_now(connection)
    found = await connection.fetch(_SQL["runs"], *key, schedule.overlap != "allow", list(GRAPH_ENDINGS))
    before = {each["scheduled_for"]: Run(**each) for each in found}
    seen_until = row["seen_until"] or schedule.last_fired_at or schedule.created_at
    book = Agenda(schedule.model_copy(), now, seen_until, {time: run.model_copy() for time, run in before.items()})
    yield book
    changed, gone = [run for time, run in book.runs.items() if run != before.get(time)], before.keys() - book.runs
    if changed or gone or (book.schedule, book.seen_until) != (schedule, seen_until):
        values = (getattr(book.schedule, name) for name in _CHANGING)
        await connection.execute(_SQL["save"], *key, changed, list(gone), book.seen_until, *values)
    if any(run.goal_id for run in changed):
        await connection.execute(_SQL["forget_old_runs"], *key, list(book.runs))
