"""Work that is bounded only by a product of limits. It is counted here, not timed."""

import random
from decimal import Decimal

import pytest

from synedrix.domain.governance import principals
from synedrix.domain.governance.policy import PolicySet, read_policy
from synedrix.domain.plans import structure
from synedrix.domain.scheduling import control
from synedrix.domain.scheduling.why import explain
from synedrix.domain.values import conditions, effort
from synedrix.domain.values.conditions import Unknown, compare, evaluate, parse_condition, within
from synedrix.domain.values.references import trusted
from tests.plans.support import LIMITS, call, cond, ref, task
from tests.rules.world import World


@pytest.fixture
def counted(monkeypatch):
    calls = []

    def count(module, *names):
        for name in filter(lambda name: hasattr(module, name), names):
            real = getattr(module, name)
            monkeypatch.setattr(module, name, lambda *given, real=real: calls.append(1) or real(*given))
        return calls

    return count


def answer(condition, **values):
    return evaluate(parse_condition(condition, (), trusted), within(values))


def test_a_list_is_read_once_however_many_comparisons_search_it(counted):
    calls = counted(conditions, "same", "canonical")
    when = {"any": [cond("goal.input.numbers", "contains", -n) for n in range(1, 201)]}
    world = World({"input": {"numbers": list(range(2000))}, "tasks": [task(n, "quick", when=when) for n in "abcd"]})

    assert len(world.with_status("skipped")) == 4
    # Once to validate, and once to decide.
    assert len(calls) < 2 * (2000 + 800) + 100


def test_the_quick_way_gives_the_same_answers():
    rng = random.Random(7)
    plain = [
        0,
        1.0,
        1.5,
        1,
        True,
        False,
        None,
        "1",
        "",
        "true",
        Decimal("1.0"),
        Decimal("1.50"),
        Decimal("15e-1"),
        Decimal("-0.0"),
    ]

    def value(depth):
        inner = [value(depth - 1) for _ in range(rng.randrange(3))] if depth else []
        return rng.choice([rng.choice(plain), inner, dict(zip(rng.sample("ab", 2), inner, strict=False))])

    for _ in range(3000):
        left, right, op = value(2), value(2), rng.choice(["eq", "ne", "in", "not_in", "contains"])
        found = answer(cond("left", op, ref("right")), left=left, right=right)

        assert (None if isinstance(found, Unknown) else found) == compare(left, op, right)


@pytest.mark.parametrize(
    "comparison",
    [
        cond("text", "contains", "b"),
        cond("word", "eq", {"$concat": [ref("text")]}),
        cond("word", "eq", {"$concat": [[ref("text")]]}),
        cond("word", "in", [ref("lists")]),
    ],
)
def test_a_condition_that_would_scan_too_much_is_unknown(comparison, monkeypatch):
    monkeypatch.setattr(effort, "DECISION_WORK", 20_000)
    values = {"text": "a" * 30_000, "word": "b", "lists": [[n] for n in range(1000)]}

    assert answer(comparison, **values) is False
    assert "too large" in answer({"any": [comparison] * 256}, **values).cause


def test_a_policy_matches_its_patterns_once_for_each_capability(counted):
    calls = counted(principals, "fnmatchcase")
    rules = [{"rule_id": f"r{n}", "capability": [f"other{n}.*", "pay*.refund"], "decision": "allow"} for n in range(50)]
    policies = PolicySet([read_policy({"policy_id": "p", "rules": rules}, LIMITS)])

    assert [len(policies.judge(call(), also=[call()]).matches) for _ in range(20)] == [50] * 20
    assert len(calls) == 50


def test_the_items_of_a_task_share_one_parsing_of_its_input(counted):
    calls = counted(structure, "parse_template")
    each = {"items": list(range(50)), "max_items": 50}
    World({"tasks": [task("a", "slow", for_each=each, input_payload={"n": ref("item")})]})

    assert len(calls) == 2


LARGE = {"text": ref("goal.input.text")}
MANY = [task(f"t{n}", "slow", input_payload=LARGE) for n in range(12)]
EACH = [task("a", "slow", input_payload=LARGE, for_each={"items": list(range(12)), "max_items": 12})]


@pytest.mark.parametrize("tasks", [MANY, EACH])
def test_a_step_with_too_much_to_decide_leaves_the_rest_to_the_next(tasks):
    world = World({"input": {"text": "a" * 600_000}, "tasks": [task("ask", "slow", approval={}), *tasks]})
    begun = [len(world.with_status("runnable"))]
    while world.state.next_deadline(world.now):
        assert world.state.head.status == "active" and world.state.head.due_at <= world.now
        world.pass_time(0)
        begun.append(len(world.with_status("runnable")))

    assert begun == [4, 8, 12]


@pytest.mark.parametrize("tasks", [MANY, EACH])
def test_a_goal_can_be_cancelled_between_such_steps(tasks):
    world = World({"input": {"text": "a" * 600_000}, "tasks": tasks})
    world.do(control.cancel, "alice", "")

    assert (world.ended, world.state.next_deadline(world.now)) == (True, None)


def test_why_explains_what_is_left_to_the_next_step():
    world = World({"input": {"text": "a" * 600_000}, "tasks": [*MANY[:4], *EACH]})
    whole, item = (explain(world.state, world.rules, world.state.tasks[name]) for name in ("a", "t3"))

    assert "much to decide" in whole.summary
    assert "much to decide" not in item.summary
