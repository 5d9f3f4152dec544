"""The pytest fixtures. Installing Synedrix registers them."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from synedrix.local.state import StackInfo
    from synedrix.testing.runner import PlanRunner


@pytest.fixture(scope="session")
def synedrix_stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator["StackInfo"]:
    """A local stack with empty data or, if SYNEDRIX_HOME is set, the stack of that home."""
    from synedrix.local import control

    # Not the default home, whose worker could serve a capability that a test forgot to stub.
    home = None if os.environ.get("SYNEDRIX_HOME") else tmp_path_factory.mktemp("synedrix")
    with control.temporary(home=home, worker=False) as stack:
        yield stack


@pytest.fixture
def run_plan(synedrix_stack: "StackInfo") -> "PlanRunner":
    """`await run_plan(plan, input=, apps=, stubs=, decisions=, policies=, then=)` runs a plan and returns the goal."""
    from synedrix.testing.runner import PlanRunner

    return PlanRunner(synedrix_stack)
