"""Workers saying what they offer."""

from collections.abc import Sequence

from synedrix.domain.catalog import Executor
from synedrix.services.runtime import Runtime
from synedrix.store import registry


async def register(rt: Runtime, offered: Sequence[Executor]) -> None:
    for owner in dict.fromkeys(executor.tenant_id for executor in offered):
        async with rt.db.tenant(owner) as tx:
            await registry.declare(tx, [executor for executor in offered if executor.tenant_id == owner])


async def keep_offering(rt: Runtime, offered: Sequence[Executor]) -> None:
    """Also marks as unavailable whatever no worker has offered for the grace period."""
    async with rt.db.tenant(None) as tx:
        await registry.still_offered(tx.connection, offered)
    async with rt.db.tenant(None) as tx:
        await registry.update_availability(tx, rt.settings.executor_grace_seconds)
