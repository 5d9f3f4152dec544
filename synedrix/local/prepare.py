"""The job that readies the database: creates it, migrates it, and makes the local API keys.

It is started with the servers and told on standard input when they are up, so its imports cost no start-up time.
"""

import asyncio
import sys

import asyncpg

from synedrix.domain.errors import SynedrixError
from synedrix.local.credentials import Credentials
from synedrix.local.postgres import DATABASE
from synedrix.local.state import layout_of
from synedrix.services.governance.keys import create_key
from synedrix.settings import Settings, load_settings
from synedrix.store.database import Database
from synedrix.store.migrate import apply_migrations

_KEYS = {
    "submitter": ("local", "local-submitter", ["submitter", "admin"]),
    "reviewer": ("local", "local-reviewer", ["approver"]),
    # The reviewer again, who in a browser may also pause and cancel.
    "console": ("local", "local-reviewer", ["approver", "submitter"]),
    "platform": (None, "local-operator", ["admin"]),
}


async def _create_database(settings: Settings) -> None:
    connection = await asyncpg.connect(settings.postgres_admin_dsn, database="postgres")
    try:
        if not await connection.fetchval("SELECT true FROM pg_database WHERE datname = $1", DATABASE):
            await connection.execute(f"CREATE DATABASE {DATABASE}")
    finally:
        await connection.close()


async def _create_keys(settings: Settings) -> None:
    layout = layout_of(None)
    credentials = Credentials.load(layout)
    missing = [use for use in _KEYS if use not in credentials.keys]
    if not missing:
        return
    async with Database.open(settings) as db:
        for use in missing:
            tenant_id, name, roles = _KEYS[use]
            key = await create_key(db, tenant_id=tenant_id, name=name, roles=roles)
            credentials.keys[use] = key.api_key
            credentials.save(layout)


async def _prepare(settings: Settings) -> None:
    await _create_database(settings)
    await apply_migrations(settings)
    await _create_keys(settings)


def main() -> None:
    try:
        settings = load_settings()
        # No line means that the supervisor has gone.
        if sys.stdin.readline():
            asyncio.run(_prepare(settings))
    except SynedrixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
