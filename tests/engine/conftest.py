import secrets
from contextlib import AsyncExitStack

import pytest

from synedrix.services.runtime import open_runtime
from tests.engine.lab import Lab, equip
from tests.tenants import Tenant


@pytest.fixture(scope="package")
def labs():
    return {}


@pytest.fixture(scope="package")
async def host(stack, settings, db, labs):
    async with AsyncExitStack() as cleanup:
        tenant = Tenant(stack, settings, db, cleanup)
        equip(tenant.app, labs)
        # Tests hold a task at the gate with a hook, for as long as they need.
        await tenant.serve(hook_seconds=60)
        yield tenant


@pytest.fixture
async def lab(host, labs):
    """Whatever the test did, the record of each of its goals must verify afterwards."""
    async with AsyncExitStack() as cleanup:
        instance = f"lab-{secrets.token_hex(4)}"
        lab = labs[instance] = await Lab(host, instance, cleanup).open()
        yield lab
        for goal in (await lab.admin.goals()).items:
            assert (await lab.admin.verify_audit(goal.goal_id)).problems == []


@pytest.fixture(scope="package")
async def rt(settings):
    async with open_runtime(settings) as runtime:
        yield runtime


@pytest.fixture(scope="package")
async def temporal(rt):
    return await rt.transport.client()
