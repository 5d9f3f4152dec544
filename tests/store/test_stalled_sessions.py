"""A process that freezes halfway through a statement does not keep its locks."""

import asyncpg

from tests.tenants import eventually


async def test_a_session_that_stalls_within_a_statement_is_ended_and_an_idle_one_is_not(db, settings):
    stalled, idle = [await asyncpg.connect(settings.postgres_dsn) for _ in range(2)]
    await stalled.execute("BEGIN; SELECT pg_advisory_xact_lock(4711)")
    # It sends the first half of a statement. The rest would follow with the values.
    await stalled.prepare("SELECT $1::integer")

    async def is_free():
        await db.end_stalled_sessions(1)
        return await idle.fetchval("SELECT pg_try_advisory_xact_lock(4711)")

    assert not await is_free()
    await eventually(is_free)
    await idle.close()
    stalled.terminate()
