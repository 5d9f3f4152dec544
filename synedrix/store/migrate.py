"""Bringing the schema up to date."""

import hashlib
from urllib.parse import unquote, urlsplit

import asyncpg

from synedrix.domain.errors import Problem, Refused
from synedrix.settings import Settings
from synedrix.store import queries
from synedrix.store.database import Connection, logging_in, outages

_SQL = queries.load("setup")


async def apply_migrations(settings: Settings) -> list[str]:
    """Apply what is missing, all or nothing, and create the processes' login. Returns the names applied."""
    with logging_in("SYNEDRIX_POSTGRES_ADMIN_DSN", settings.postgres_admin_dsn):
        connection = await asyncpg.connect(settings.postgres_admin_dsn, statement_cache_size=0, timeout=10)
    try:
        with outages():
            async with connection.transaction():
                await connection.execute(_SQL["bootstrap"])
                applied = await _apply(connection)
                await _provision(connection, settings.postgres_dsn)
    except asyncpg.InsufficientPrivilegeError as error:
        message = f"{error}. This login must be able to create schemas and roles."
        raise Refused([Problem("invalid_setting", message, "SYNEDRIX_POSTGRES_ADMIN_DSN")]) from None
    finally:
        connection.terminate()
    return applied


async def _apply(connection: Connection) -> list[str]:
    before = dict(await connection.fetch(_SQL["applied"]))
    applied = []
    for name, text in queries.migrations().items():
        checksum = hashlib.sha256(text.encode()).hexdigest()
        if name not in before:
            await _run(connection, name, text)
            await connection.execute(_SQL["record"], name, checksum)
            applied.append(name)
        elif before[name] != checksum:
            message = (
                f"{name} is not the file that was applied to this database. Install the Synedrix that made it, "
                "or use another database: for a local stack, another SYNEDRIX_HOME"
            )
            raise Refused([Problem("migration_changed", message)])
    return applied


async def _run(connection: Connection, name: str, text: str) -> None:
    try:
        with outages():
            await connection.execute(text)
    except asyncpg.InsufficientPrivilegeError:
        raise
    except asyncpg.PostgresError as error:
        raise Refused([Problem("migration_failed", f"{name} failed, and nothing was changed: {error}")]) from None


async def _provision(connection: Connection, dsn: str) -> None:
    with logging_in("SYNEDRIX_POSTGRES_DSN", dsn):
        parts = urlsplit(dsn)
    password = parts.password and unquote(parts.password)
    if parts.username and (
        statement := await connection.fetchval(_SQL["provision"], unquote(parts.username), password)
    ):
        await connection.execute(statement)
