"""An agent's calls whose effect is unknown."""

import pytest

from synedrix.domain.agents import tool_calls
from synedrix.domain.governance import reviews
from synedrix.domain.governance.policy import Match
from synedrix.domain.scheduling.work import Proposal
from tests.plans.support import task
from tests.rules.test_changed_code import catalog
from tests.rules.world import World, failure


@pytest.mark.parametrize("happened", [True, False])
def test_a_try_that_is_blocked_before_its_repeat_has_one_result_which_is_the_persons(happened):
    results = []
    plan = {"tasks": [task("a", "clerk")]}
    world = World(plan, (), catalog(v1=True), watch=lambda _, step: results.extend(step.effect_results))
    lease, _ = world.begin("a")

    def propose(*hooks):
        proposal = Proposal(position="p", tool_id="tool:shop-pay", hooks=list(hooks))
        return world.as_holder(lease, tool_calls.propose, world.catalog.executors, proposal)

    propose()
    world.answer("a", reviews.vote, "approved", None)
    world.as_holder(lease, tool_calls.record, "p", propose().hop, failure(no_effect=False))
    propose(Match("app", "hooks", 0, "hook", "block", "no"))
    world.answer("a", reviews.resolve, happened, None, None)

    assert [(row["hop"], row["happened"]) for row in results] == [(1, happened)]
