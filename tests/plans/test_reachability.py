import pytest

from tests.plans.support import compiled, cond, ref, task

N = "check.result.n"


def never_run(left, right, *later):
    plan = compiled(task("check"), task("left", when=left), task("right", when=right), task("elsewhere"), *later)
    assert all(warning.code == "unreachable_task" for warning in plan.warnings)
    return {warning.message.split('"')[1]: warning.message for warning in plan.warnings}


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (cond(N, "eq", True), cond(N, "eq", False)),
        (cond(N, "eq", 1), cond(N, "ne", 1)),
        (cond(N, "gt", 100), cond(N, "le", 100)),
        (cond(N, "gt", 100), {"not": cond(N, "gt", 100)}),
        (cond(N, "in", [1, 2]), cond(N, "in", [3])),
        (cond(N, "exists"), {"not": cond(N, "exists")}),
        (cond(N, "eq", 1), {"not": {"any": [cond(N, "eq", 1), cond(N, "eq", 2)]}}),
        (cond("check.status", "eq", "failed"), cond(N, "exists")),
    ],
)
def test_a_task_that_requires_both_sides_of_an_either_or_gets_a_warning(left, right):
    warned = never_run(left, right, task("join", requires=["left", "right"]))
    assert list(warned) == ["join"]
    assert "use requires_any" in warned["join"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (cond(N, "ge", 100), cond(N, "le", 100)),
        (cond(N, "gt", 1), cond(N, "gt", 2)),
        (cond(N, "in", [1, 2]), cond(N, "ne", 1)),
        (cond(N, "eq", 1), cond("check.result.m", "eq", 2)),
        (cond(N, "eq", 1), cond(N, "eq", ref("check.result.m"))),
        (cond(N, "eq", 1), {"any": [cond(N, "eq", 2), cond("check.result.m", "exists")]}),
    ],
)
def test_conditions_that_can_both_hold_get_no_warning(left, right):
    assert never_run(left, right, task("join", requires=["left", "right"])) == {}


@pytest.mark.parametrize("link", ["requires_any", "after"])
def test_a_lenient_join_gets_no_warning(link):
    assert never_run(cond(N, "eq", 1), cond(N, "eq", 2), task("join", **{link: ["left", "right"]})) == {}


def test_the_warning_sees_through_chains_and_spreads_down_strict_links():
    warned = never_run(
        cond(N, "eq", 1),
        cond(N, "eq", 2),
        task("further", requires=["left"]),
        task("join", requires=["further"], input_payload={"n": ref("right.result")}),
        task("next", requires_any=["join"]),
        task("tidy", after=["join"]),
    )
    assert set(warned) == {"join", "next"}
