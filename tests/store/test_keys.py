import hashlib

import pytest

from synedrix.domain.errors import NotFound, Refused, Unauthenticated
from synedrix.services.governance.keys import authenticate, create_key, list_keys, revoke_key


async def test_only_the_hash_of_a_key_is_stored(acme):
    key = await acme.key("carol", "viewer")
    [row] = await acme.rows("SELECT k::text, key_hash FROM platform.api_keys k WHERE key_id = $1", key.key_id)
    assert row["key_hash"] == hashlib.sha256(key.api_key.encode()).digest()
    assert key.api_key.removeprefix("sdx_") not in row["k"] + repr(key)
    with pytest.raises(Unauthenticated):
        await authenticate(acme.db, row["key_hash"].hex())


async def test_a_listing_has_one_tenants_keys_and_no_secret(new_tenant, db):
    acme, _ = await new_tenant(), await new_tenant()
    await acme.key("carol", "legal", "viewer", business_instance_id="eu", capabilities=["core.*"])
    listed = await list_keys(db, acme.id)
    assert [(key.name, key.api_key) for key in listed] == [("alice", ""), ("bob", ""), ("root", ""), ("carol", "")]
    carol = listed[-1]
    assert (carol.roles, carol.business_instance_id, carol.capabilities) == (["legal", "viewer"], "eu", ["core.*"])
    assert {key.tenant_id for key in await list_keys(db, None)} == {None}


async def test_a_revoked_key_stops_at_once_and_stays_listed(acme, db):
    old, new = await acme.key("carol", "viewer"), await acme.key("carol", "viewer")
    assert (await authenticate(db, old.api_key)).name == "carol"
    revoked = await revoke_key(db, old.key_id)

    with pytest.raises(Unauthenticated):
        await authenticate(db, old.api_key)
    assert (await authenticate(db, new.api_key)).name == "carol"
    assert revoked.revoked_at and await revoke_key(db, old.key_id) == revoked
    assert revoked in await list_keys(db, acme.id)
    with pytest.raises(NotFound):
        await revoke_key(db, "key_unknown")


async def test_a_key_limited_to_no_capability_is_not_an_unlimited_one(acme, db):
    key = await acme.key("carol", "submitter", capabilities=[])
    assert (await authenticate(db, key.api_key)).capabilities == ()


@pytest.mark.parametrize(
    "fault",
    [
        {"tenant_id": ""},
        {"tenant_id": "o'brien"},
        {"name": "a\0"},
        {"name": "\ud800"},
        {"roles": []},
        {"business_instance_id": ""},
        {"tenant_id": None, "business_instance_id": "eu"},
    ],
    ids=ascii,
)
async def test_a_key_with_a_bad_name_or_scope_is_refused(db, fault):
    with pytest.raises(Refused):
        await create_key(db, **{"tenant_id": "unmade", "name": "carol", "roles": ["viewer"]} | fault)
    assert await list_keys(db, "unmade") == []
