"""`limits` and `retire`. Like keys, these are the operator's, so they go straight to Postgres."""

from typing import Annotated

import typer

from synedrix.cli.options import AsJson
from synedrix.cli.servers import operators_database, server_settings
from synedrix.cli.terminal import as_page, fields, indent, reply, safe


async def limits(
    tenant: Annotated[str, typer.Option("--tenant", metavar="TENANT", help="The tenant's id.")],
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="How many of its tasks may run at once.")] = None,
    rate: Annotated[str | None, typer.Option(metavar="N/UNIT", help="How many may start, as in 600/minute.")] = None,
    top_priority: Annotated[int | None, typer.Option(metavar="N", help="The best priority that its goals get.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Lift every limit that is not given.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or set a tenant's limits."""
    from synedrix.domain.scheduling.shares import Share
    from synedrix.services.scheduling.quotas import tenant_share

    given = {"concurrency": concurrency, "rate": rate, "top_priority": top_priority}
    changes = Share().model_dump() if clear else {}
    changes |= {name: value for name, value in given.items() if value is not None}
    async with operators_database() as db:
        share = await tenant_share(db, tenant, **changes)
    shown = {name: str(value or "no limit") for name, value in share.model_dump().items()}
    reply(as_json, share, f"Limits of {tenant}:", *fields(shown))


async def retire(
    name: Annotated[str, typer.Argument(metavar="APP", help="The app's name.")],
    tenant: Annotated[str, typer.Option("--tenant", metavar="TENANT", help="The tenant's id.")],
    version: Annotated[str | None, typer.Option("--version", metavar="V", help="Only this version of it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Forget a tenant's own app, so that new plans no longer use it."""
    from synedrix.services.registry import offers
    from synedrix.store.database import Database

    async with Database.open(settings := server_settings()) as db:
        retired = await offers.retire(db, tenant, name, version, settings.executor_grace_seconds)
    names = [safe(f"{executor.capability} version {executor.version}") for executor in retired]
    reply(as_json, as_page(retired), "Retired:", *indent(names))
