"""The input of `core.wait` is checked before anything runs."""

import pytest

from synedrix.domain.registry.catalog import Catalog
from synedrix.sdk.app import core_app
from tests.plans.support import compiled, cond, definition, problem, ref, task

CORE = Catalog(core_app().executors)


def wait(input, **more):
    return task("a", "core.wait", input_payload=input, **more)


@pytest.mark.parametrize(
    "written",
    [
        wait({}),
        wait({"seconds": None}),
        wait({"seconds": 1, "until": "2030-01-01T00:00:00Z"}),
        wait({"until": "tomorrow"}),
        wait({"until": "2030-01-01T00:00:00"}),
        wait({"secnods": 1}),
        task("a", fallback={"required_capability": "core.wait"}),
        task("a", "core.sleep"),
        task("a", "core.goal"),
    ],
)
def test_a_built_in_that_could_only_fail_is_refused(written):
    assert problem(written, catalog=CORE).code == "input_unavailable"


@pytest.mark.parametrize(
    "written",
    [
        wait({"seconds": 0}),
        wait({"seconds": None, "until": "2030-01-01T00:00:00+01:00"}),
        wait({"seconds": ref("b.result.s"), "until": ref("b.result.u")}),
        wait(ref("b.result")),
        wait({"seconds": ref("goal.input.s", default=None)}, when=cond("goal.input.s", "exists")),
    ],
)
def test_a_wait_that_may_work_is_accepted(written):
    assert list(compiled(written, task("b"), catalog=CORE).structure.nodes) == ["a", "b"]


def test_a_stored_goal_with_an_empty_wait_can_still_get_a_new_version():
    stored = definition(wait({"seconds": 1}), catalog=CORE).model_copy(update={"input_payload": {}})

    assert compiled(wait({}), catalog=CORE, bound={"a": stored}).structure.nodes["a"].task == stored
