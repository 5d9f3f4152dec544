from decimal import Decimal
from itertools import product

import pytest

from synedrix.domain.values.conditions import Unknown, describe, evaluate, parse_condition, within
from synedrix.domain.values.references import trusted
from tests.plans.support import cond, ref

FACTS = {"one": 1, "yes": True, "word": "high", "nothing": None, "list": [1, "a"], "map": {"k": [1]}, "big": 2**53 + 1}
PARTS = {True: cond("one", "eq", 1), False: cond("one", "eq", 2), None: cond("absent", "eq", 1)}


def answer(written):
    found = evaluate(parse_condition(written, (), trusted), within(FACTS))
    return None if isinstance(found, Unknown) else found


@pytest.mark.parametrize(
    ("comparison", "expected"),
    [
        (("one", "eq", Decimal("1.0")), True),
        (("one", "eq", True), False),
        (("one", "eq", "1"), False),
        (("yes", "ne", 1), True),
        (("map", "eq", {"k": [True]}), False),
        (("map", "eq", {"k": [Decimal("1.00")]}), True),
        (("big", "eq", 2**53), False),
        (("nothing", "eq", None), True),
        (("one", "le", 1), True),
        (("one", "lt", 1), False),
        (("one", "ge", Decimal("1.5")), False),
        (("word", "gt", "apple"), True),
        (("word", "gt", 5), None),
        (("yes", "gt", 0), None),
        (("nothing", "lt", 1), None),
        (("one", "in", [True, "1"]), False),
        (("one", "not_in", [2]), True),
        (("one", "in", ref("list")), True),
        (("word", "in", ref("word")), None),
        (("list", "contains", "a"), True),
        (("list", "contains", True), False),
        (("word", "contains", "ig"), True),
        (("map", "contains", "k"), None),
        (("word", "starts_with", "hi"), True),
        (("one", "starts_with", "1"), None),
        (("nothing", "exists"), True),
        (("list.1", "exists"), True),
        (("list.2", "exists"), False),
        (("word.0", "exists"), False),
        (("absent", "ne", 1), None),
        (("absent", "not_in", []), None),
        (("one", "ne", ref("absent")), None),
        (("one", "eq", ref("absent", default=1)), True),
    ],
    ids=str,
)
def test_a_comparison_coerces_nothing_and_is_unknown_where_it_has_no_meaning(comparison, expected):
    assert answer(cond(*comparison)) is expected


@pytest.mark.parametrize(("left", "right"), list(product(PARTS, PARTS)))
def test_all_takes_the_least_true_part_and_any_the_most(left, right):
    truth, parts = [False, None, True].index, [PARTS[left], PARTS[right]]
    assert answer({"all": parts}) is min(left, right, key=truth)
    assert answer({"any": parts}) is max(left, right, key=truth)


def test_not_keeps_unknown():
    assert [answer({"not": PARTS[value]}) for value in (True, False, None)] == [False, True, None]


def test_an_unknown_answer_names_the_path():
    condition = parse_condition({"not": {"all": [PARTS[True], cond("map.kk", "gt", 1)]}}, (), trusted)
    assert evaluate(condition, within(FACTS)) == Unknown("map.kk has no value")


def test_a_condition_reads_as_a_sentence():
    written = {"all": [cond("a.n", "gt", ref("b.n")), {"any": [cond("a.k", "eq", "x"), cond("a.m", "exists")]}]}
    assert describe(parse_condition(written, (), trusted)) == 'a.n gt b.n and (a.k eq "x" or a.m exists)'
