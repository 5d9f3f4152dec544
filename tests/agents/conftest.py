import pytest

from tests.agents.desk import TOPOLOGIES, Desk
from tests.agents.servers import Recorder, listening


@pytest.fixture
async def desk(acme):
    """Whatever the test did, the record of each of its goals must verify afterwards."""
    yield Desk(acme)
    for goal in (await acme.admin.goals()).items:
        assert (await acme.admin.verify_audit(goal.goal_id)).problems == []


@pytest.fixture(params=TOPOLOGIES)
def topology(request):
    return request.param


@pytest.fixture
async def recorder():
    async with listening(server := Recorder()) as server.url:
        yield server
