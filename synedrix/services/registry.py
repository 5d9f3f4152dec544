"""Workers saying what they offer."""

from collections.abc import Sequence

from synedrix.domain.catalog import Executor, short_name
from synedrix.domain.errors import Conflict, NotFound, did_you_mean
from synedrix.services.runtime import Runtime
from synedrix.store import registry
from synedrix.store.database import Database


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


async def retire(db: Database, tenant_id: str, app_name: str) -> list[Executor]:
    """Forget a tenant's own app. Until then it takes precedence over a shared one, even with no worker."""
    async with db.tenant(tenant_id) as tx:
        await registry.touch(tx)
        own = [executor for executor in await registry.executors(tx) if executor.tenant_id]
        if not (retired := [executor for executor in own if short_name(executor.app) == app_name]):
            hint = did_you_mean(app_name, {short_name(executor.app) for executor in own})
            raise NotFound(f'the tenant has no app of its own named "{app_name}".{hint}')
        if any(executor.available for executor in retired):
            raise Conflict("a worker has offered this app within the grace period. Stop it, wait, and try again")
        await registry.withdraw(tx, retired)
    return retired
