"""API keys and sessions, of which only hashes are stored."""

from typing import Literal

from synedrix.domain.governance.principals import Principal
from synedrix.domain.messages import ApiKey
from synedrix.store import queries
from synedrix.store.database import Connection

_KEY = "key_id, name, tenant_id, business_instance_id, roles, capabilities, created_at, revoked_at"
_SQL = {name: sql.replace("{key}", _KEY) for name, sql in queries.load("keys").items()}


async def add(connection: Connection, key_id: str, key_hash: bytes, holder: Principal) -> ApiKey:
    if holder.tenant_id:
        await connection.execute(_SQL["add_tenant"], holder.tenant_id)
    scope = (holder.tenant_id, holder.business_instance_id, sorted(holder.roles), holder.capabilities)
    return ApiKey(**await connection.fetchrow(_SQL["add"], key_id, key_hash, holder.name, *scope))


async def holder_of(
    connection: Connection, name: bytes | str, by: Literal["by_hash", "by_session", "by_id"] = "by_hash"
) -> Principal | None:
    if not (row := await connection.fetchrow(_SQL[by], name)):
        return None
    capabilities = None if row["capabilities"] is None else tuple(row["capabilities"])
    return Principal(row["name"], row["tenant_id"], frozenset(row["roles"]), row["business_instance_id"], capabilities)


async def of_tenant(connection: Connection, tenant_id: str | None) -> list[ApiKey]:
    return [ApiKey(**row) for row in await connection.fetch(_SQL["of_tenant"], tenant_id)]


async def revoke(connection: Connection, key_id: str) -> ApiKey | None:
    row = await connection.fetchrow(_SQL["revoke"], key_id)
    return ApiKey(**row) if row else None


async def add_session(connection: Connection, token_hash: bytes, key_hash: bytes, is_link: bool, seconds: int) -> None:
    await connection.execute(_SQL["add_session"], token_hash, key_hash, is_link, seconds)


async def trade_link(connection: Connection, link_hash: bytes, token_hash: bytes, seconds: int) -> bool:
    return bool(await connection.fetchval(_SQL["trade_link"], link_hash, token_hash, seconds))


async def end_session(connection: Connection, token_hash: bytes) -> None:
    await connection.execute(_SQL["end_session"], token_hash)
