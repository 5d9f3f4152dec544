"""However a plan or a policy is damaged, it is either refused or fit to use."""

from copy import deepcopy
from decimal import Decimal
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from synedrix.domain.errors import Refused
from synedrix.domain.governance.policy import PolicySet, read_policy
from synedrix.domain.values import flaws, to_text
from tests.plans.samples import PLAN, PLAN_TEXT, POLICY
from tests.plans.support import LIMITS, call, compile_file, read

seeded = settings(derandomize=True, deadline=None, max_examples=300)
randoms = st.integers().map(Random)
ODD = [None, True, 0, -1, 10**40, Decimal("1.5"), "", ".", "goal", "goal.input", "order", "a\0", [], {}, [[]], [None]]
MARKS = [*"[]{}:,&*!|>'\"#%-?\\\n\t\r\0", "<<: ", "&a ", "*a", "---\n", "1e999", "\\ud800", "\ufeff", "\x85"]


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutated(sample, random):
    value = deepcopy(sample)
    for _ in range(random.randint(1, 3)):
        places = list(slots(value))
        (holder, key), (donor, name) = random.choice(places), random.choice(places)
        match random.randrange(4):
            case 0:
                del holder[key]
            case 1:
                holder[key] = deepcopy(random.choice(ODD))
            case 2 if isinstance(holder, dict):
                holder[str(name)] = deepcopy(donor[name])
            case _:
                holder[key] = deepcopy(donor[name])
    return value


def assert_storable(error):
    assert error.errors
    assert not list(flaws([[found.message, found.path] for found in error.errors], 10**6, 3))


def assert_refused_or_usable(text, syntax):
    try:
        structure = compile_file(text, syntax).structure
    except Refused as error:
        assert_storable(error)
        return
    for node in structure.nodes.values():
        # These parse what was stored, and raise on anything that validation should have caught.
        assert None not in [node.input, *node.conditions, *node.governance]
        assert (node.approval_when is not None) == (node.task.approval_mode == "conditional")
    again = structure.plan() | {"input": read(text, syntax).value.get("input", {})}
    assert compile_file(to_text(again), "json").structure.graph_hash == structure.graph_hash


@seeded
@given(randoms)
def test_a_plan_with_damaged_values_is_refused_or_usable(random):
    assert_refused_or_usable(to_text(mutated(PLAN, random)), "json")


@seeded
@given(randoms, st.sampled_from([(PLAN_TEXT, "yaml"), (to_text(PLAN), "json")]))
def test_a_plan_with_damaged_text_is_refused_or_usable(random, sample):
    text, syntax = sample
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(MARKS) + text[at + random.randrange(4) :]
    assert_refused_or_usable(text, syntax)


@seeded
@given(randoms)
def test_a_damaged_policy_is_refused_or_gives_a_ruling(random):
    try:
        policy = read_policy(read(to_text(mutated(POLICY, random)), "json").value, LIMITS)
    except Refused as error:
        assert_storable(error)
    else:
        assert PolicySet([policy]).judge(call(capability="payments.payout")).decisive
