"""Activations of releases: those of the transaction's tenant or, if it has none, of shared apps."""

from synedrix.domain.messages import Deployment
from synedrix.domain.registry.releases import Release
from synedrix.domain.values import Json
from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("deployments")


def _sql(name: str, tenant_id: str) -> str:
    return _SQL[name].replace("{table}", "runtime.deployments" if tenant_id else "platform.deployments")


async def add(tx: Transaction, deployment_id: str, release: Release, sealed: Json, by: str) -> None:
    values = (deployment_id, release.body.app, release.release_hash, sealed, by)
    await tx.connection.execute(_sql("add", tx.tenant_id), tx.tenant_id, *values)


async def listed(tx: Transaction, *, with_shared: bool = False) -> list[Deployment]:
    """Newest first."""
    owners = dict.fromkeys([tx.tenant_id, *[""] * with_shared])
    return [Deployment(**row) for owner in owners for row in await tx.connection.fetch(_sql("listed", owner), owner)]


async def release(tx: Transaction, deployment_id: str) -> Json:
    return await tx.connection.fetchval(_sql("release", tx.tenant_id), tx.tenant_id, deployment_id)


async def hashes(tx: Transaction, app: str) -> dict[tuple[str, str, str], str]:
    """Of every manifest that has ever been activated for an app, by kind, id and version."""
    rows = await tx.connection.fetch(_sql("hashes", tx.tenant_id), tx.tenant_id, app)
    return {(kind, name, version): sha256 for kind, name, version, sha256 in rows}


async def checked(tx: Transaction, deployment_id: str, drift: list[str]) -> None:
    await tx.connection.execute(_sql("checked", tx.tenant_id), tx.tenant_id, deployment_id, drift)
