import pytest

from tests.agents.conftest import recorder
from tests.planning.support import Projects

__all__ = ["recorder"]


@pytest.fixture
async def acme(acme):
    """Whatever the test did, the record of each of its goals must verify afterwards."""
    yield acme
    for goal in (await acme.admin.goals()).items:
        assert (await acme.admin.verify_audit(goal.goal_id)).problems == []


@pytest.fixture
def projects(tmp_path):
    return Projects(tmp_path)
