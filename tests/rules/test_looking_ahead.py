"""Guessing which inline tasks come next, outside any step."""

from synedrix.domain.scheduling.inline import Lookahead
from synedrix.domain.values.payloads import Unloaded
from tests.plans.support import task
from tests.rules.support import done
from tests.rules.world import World


def test_looking_ahead_leaves_a_task_that_reads_an_unloaded_value_to_the_next_step():
    reads = task("c", input_payload={"large": {"$from": "a.result"}}, requires=["b"])
    world = World({"tasks": [task("a", "slow"), task("b", requires=["a"]), reads]})
    world.call("a", done({}))
    world.state.tasks["a"].kept_result = Unloaded("\x02")
    ahead = Lookahead(world.state, world.rules, world.state.home(world.rules.catalog), world.rules.catalog.executors)

    assert ahead.next().task_id == "b"
    ahead.succeeded("b", {})
    assert ahead.next() is None
