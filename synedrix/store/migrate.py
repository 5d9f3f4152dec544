"""Bringing the schema up to date."""

import hashlib
import logging
from urllib.parse import parse_qsl, unquote, urlsplit

import asyncpg

from synedrix.domain.errors import Problem, Refused, SynedrixError
from synedrix.settings import Settings
from synedrix.store import queries
from synedrix.store.database import Connection, set_all, timeouts
from synedrix.store.logins import logging_in, outages

_log = logging.getLogger(__name__)
_SQL = queries.load("setup")


async def apply_migrations(settings: Settings) -> list[str]:
    """Apply what is missing, all or nothing, and keep up the processes' login. Returns the names applied."""
    with logging_in("SYNEDRIX_POSTGRES_ADMIN_DSN", settings.postgres_admin_dsn) as login:
        connection = await asyncpg.connect(**login, statement_cache_size=0)
    try:
        with outages():
            async with connection.transaction():
                await connection.execute(_SQL["bootstrap"])
                applied = await _apply(connection)
                await _provision(connection, settings)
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


async def _provision(connection: Connection, settings: Settings) -> None:
    with logging_in("SYNEDRIX_POSTGRES_DSN", dsn := settings.postgres_dsn):
        parts = urlsplit(dsn)
    query = dict(parse_qsl(parts.query))
    if not (name := unquote(parts.username or "") or query.get("user")):
        return
    password = unquote(parts.password or "") or query.get("password")
    existed = await connection.fetchrow(_SQL["upkeep"], name, password)
    if statement := await connection.fetchval(_SQL["provision"], name, password):
        await connection.execute(statement)
    role = await connection.fetchrow(_SQL["upkeep"], name, password)
    # Setting the same password again would change its salt, of which a pooler may hold a copy.
    if existed and password and not await _can_log_in(dsn):
        if role["ours"]:
            await connection.execute(f"{role['alter_role']} PASSWORD {role['password']}")
        else:
            _log.warning(
                "SYNEDRIX_POSTGRES_DSN does not log in, and `migrate` may not change that login. "
                "If its password is new, run as an administrator: %s PASSWORD '...'",
                role["alter_role"],
            )
    # Behind a pooler, only the login's own defaults reach a statement that is outside any transaction.
    defaults = set_all(f"{role['alter_role']} IN DATABASE {role['database']} SET", timeouts(settings))
    if role["ours"]:
        await connection.execute(defaults)
    elif settings.postgres_pooler:
        _log.warning("`migrate` may not set the login's timeouts. Run as an administrator: %s", defaults)


async def _can_log_in(dsn: str) -> bool:
    try:
        with logging_in("SYNEDRIX_POSTGRES_DSN", dsn) as login:
            connection = await asyncpg.connect(**login)
            try:
                # A pooler may log in to the server only now.
                await connection.execute("SELECT", timeout=10)
            finally:
                connection.terminate()
    except SynedrixError:
        return False
    return True
