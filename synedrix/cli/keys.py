"""API keys. These commands go straight to Postgres, because the first key has no key to ask with."""

from typing import Annotated

import typer

from synedrix.cli.options import AsJson
from synedrix.cli.servers import operators_database
from synedrix.cli.terminal import as_page, fields, moment, reply, safe, table
from synedrix.domain.errors import Refused

_Tenant = Annotated[str | None, typer.Option("--tenant", metavar="TENANT", help="The tenant's id.")]
_Platform = Annotated[bool, typer.Option("--platform", help="The operator's keys, which belong to no tenant.")]


def _owner(tenant: str | None, platform: bool) -> str | None:
    if platform == (tenant is not None):
        raise Refused("Give either --tenant or --platform.")
    return tenant


async def create(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The principal: who acts with this key.")],
    role: Annotated[
        list[str],
        typer.Option(
            "--role",
            metavar="ROLE",
            help="submitter, approver, viewer, admin, sender, or a name that approval rules use. May be repeated.",
        ),
    ],
    tenant: _Tenant = None,
    platform: _Platform = False,
    business_instance: Annotated[str | None, typer.Option(metavar="ID", help="Limit it to one instance.")] = None,
    capability: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Limit its plans to these, as in `orders.*`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and its tenant if that is new. The key is printed once."""
    from synedrix.services.governance.keys import create_key

    tenant_id = _owner(tenant, platform)
    async with operators_database() as db:
        key = await create_key(
            db,
            tenant_id=tenant_id,
            name=name,
            roles=role,
            business_instance_id=business_instance,
            capabilities=capability or None,
        )
    details = {
        "key_id": key.key_id,
        "name": safe(key.name),
        "tenant_id": key.tenant_id or "",
        "business_instance_id": key.business_instance_id or "",
        "roles": safe(", ".join(key.roles)),
        "capabilities": safe(", ".join(key.capabilities or ())),
        "api_key": key.api_key,
    }
    reply(as_json, key, "Created. Keep the key: it is not shown again.", *fields(details))


async def show(tenant: _Tenant = None, platform: _Platform = False, as_json: AsJson = False) -> None:
    """List a tenant's keys, revoked ones included."""
    from synedrix.services.governance.keys import list_keys

    tenant_id = _owner(tenant, platform)
    async with operators_database() as db:
        keys = await list_keys(db, tenant_id)
    rows = []
    for key in keys:
        scope = ", ".join(filter(None, [key.business_instance_id, *(key.capabilities or ())]))
        state = f"revoked {moment(key.revoked_at)}" if key.revoked_at else f"created {moment(key.created_at)}"
        rows.append((key.key_id, safe(key.name), safe(", ".join(key.roles)), safe(scope), state))
    lines = table(rows, ("KEY", "NAME", "ROLES", "LIMITED TO", "STATE"), "There are no keys.")
    reply(as_json, as_page([key.model_dump(exclude={"api_key"}) for key in keys]), *lines)


async def revoke(
    key_id: Annotated[str, typer.Argument(metavar="KEY_ID", help="From `synedrix keys list`.")], as_json: AsJson = False
) -> None:
    """Stop a key from working."""
    from synedrix.services.governance.keys import revoke_key

    async with operators_database() as db:
        key = await revoke_key(db, key_id)
    reply(as_json, key.model_dump(exclude={"api_key"}), f"Revoked the key {key.key_id} of {safe(key.name)}.")
