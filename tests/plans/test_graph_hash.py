from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synedrix.domain.values import fingerprint, to_text
from tests.plans.samples import PLAN, PLAN_TEXT
from tests.plans.support import compile_file, compiled, cond, edge, task

HASH = compile_file(PLAN_TEXT).structure.graph_hash
_UNORDERED = ("tasks", "edges", "requires", "requires_any", "after")


def shuffled(value, random, unordered=False):
    if isinstance(value, dict):
        return {key: shuffled(value[key], random, key in _UNORDERED) for key in random.sample(list(value), len(value))}
    if isinstance(value, list):
        return [shuffled(item, random) for item in (random.sample(value, len(value)) if unordered else value)]
    return value


def graph_hash(*tasks, **fields):
    return compiled(*tasks, **fields).structure.graph_hash


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.randoms(use_true_random=False))
def test_the_hash_is_the_same_for_yaml_and_json_in_any_order(random):
    assert compile_file(to_text(shuffled(PLAN, random)), "json").structure.graph_hash == HASH


def test_the_order_of_a_data_edge_and_a_governance_edge_does_not_matter():
    edges = [edge("a", "c", "data"), edge("b", "c", "governance", condition=cond("a.status", "ne", "failed"))]
    tasks = [task(name) for name in "abc"]
    assert graph_hash(*tasks, edges=edges) == graph_hash(*tasks, edges=edges[::-1])


def test_shorthand_and_written_edges_hash_alike():
    written = graph_hash(task("a"), task("b"), edges=[edge("a", "b", "requires")])
    assert graph_hash(task("a"), task("b", requires=["a"])) == written


def test_purposes_and_the_goals_input_are_not_structure():
    assert graph_hash(task("a", purpose="Why"), purpose="Because", input={"n": 1}) == graph_hash(task("a"))


def test_whatever_changes_the_work_changes_the_hash():
    changes = [
        {},
        {"requires": ["a"]},
        {"after": ["a"]},
        {"optional": True},
        {"timeout_ms": 5},
        {"approval": {}},
        {"approval": {"quorum": 2}},
        {"retry": {"max_attempts": 2}},
        {"fallback": {"required_capability": "risk.score"}},
        *({"when": cond("a.result.n", "eq", n)} for n in (1, 2)),
        *({"input_payload": {"n": n}} for n in (1, "1", True, [1, 2], [2, 1], Decimal("1.5"), "1.5")),
    ]
    assert len({graph_hash(task("a"), task("b", **change)) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    "spellings",
    [("1.5", "1.50", "15e-1"), ("100", "1e2", "100.0"), ("0", "-0.0"), ("0.0000001", "1.0e-7")],
)
def test_the_spelling_of_a_number_does_not_matter(spellings):
    assert len({fingerprint([Decimal(text)]) for text in spellings}) == 1


def test_a_whole_decimal_is_its_integer_and_no_digit_is_rounded_away():
    assert fingerprint(Decimal("7.0")) == fingerprint(7)
    assert fingerprint(Decimal("0." + "1" * 40)) != fingerprint(Decimal("0." + "1" * 41))
