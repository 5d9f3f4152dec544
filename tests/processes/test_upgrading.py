"""An upgrade of a goal that waits."""

import pytest

from synedrix import Conflict
from tests.processes.support import receive


async def test_an_upgrade_with_nothing_to_move_is_refused_and_makes_no_version(lab):
    goal = await lab.submit(receive("paid"))

    with pytest.raises(Conflict, match="no task that is left"):
        await lab.alice.upgrade(goal.goal_id)

    assert (await lab.alice.goal(goal.goal_id)).graph.graph_version == 1
