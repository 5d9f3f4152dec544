import pytest

from synedrix.domain.limits import Limits
from synedrix.domain.values import flaws
from tests.plans.support import compiled, cond, problem, read, ref, refusal, task

MINE = cond("goal.submitter", "eq", "alice")


def nested(depth, key="in", inside=1):
    for _ in range(depth):
        inside = {key: inside}
    return inside


def names_limit(found, limit):
    return found.code == "limit_exceeded" and limit in found.message


@pytest.mark.parametrize("syntax", ["yaml", "json"])
def test_a_file_may_reach_the_size_limit_but_not_pass_it(syntax):
    limits = Limits(max_plan_bytes=100)
    assert read(f'"{"x" * 98}"', syntax, limits).value == "x" * 98
    assert names_limit(*refusal(read, f'"{"x" * 99}"', syntax, limits), "100 bytes")


@pytest.mark.parametrize("level", ["[{0}, {0}, {0}]", "{{a: {0}, b: {0}, <<: {{c: {0}}}}}"])
def test_an_alias_bomb_is_refused_unexpanded(level):
    text = "l0: &l0 [ha]\n" + "".join(f"l{n + 1}: &l{n + 1} {level.format(f'*l{n}')}\n" for n in range(50))
    assert names_limit(*refusal(read, text), "once aliases are expanded")


def test_aliases_cannot_nest_a_value_past_the_depth_limit():
    text = "l0: &l0 []\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}]\n" for n in range(2000))
    assert names_limit(*refusal(read, text), "nested deeper")


@pytest.mark.parametrize("syntax", ["yaml", "json"])
@pytest.mark.parametrize("depth", [73, 900, 100_000])
def test_a_deeply_nested_file_is_refused(syntax, depth):
    assert names_limit(*refusal(read, "[" * depth + "]" * depth, syntax), "limit of 72")


@pytest.mark.parametrize("syntax", ["yaml", "json"])
@pytest.mark.parametrize("number", ["9" * 1001, "9" * 5000, "1e1000", "1e-999999", "1e" + "9" * 30], ids=len)
def test_an_enormous_number_is_refused(syntax, number):
    assert names_limit(*refusal(read, f"[{number}]", syntax), "1,000 digits")


def test_a_number_counts_at_its_written_out_size():
    assert names_limit(*refusal(read, "[1e900, 1e900]", "json", Limits(max_plan_bytes=1000)), "1,000 bytes")


def test_tasks_may_reach_their_limit_but_not_pass_it():
    tasks, limits = [task(name) for name in "abc"], Limits(max_tasks=2)
    assert len(compiled(*tasks[:2], limits=limits).structure.nodes) == 2
    assert names_limit(problem(*tasks, limits=limits), "limit of 2")


def test_shorthand_counts_towards_the_edge_limit():
    tasks = [task("a"), task("b", requires=["a"]), task("c", after=["a"], input_payload={"n": ref("b.result")})]
    assert len(compiled(*tasks, limits=Limits(max_edges=3)).structure.links) == 3
    assert names_limit(problem(*tasks, limits=Limits(max_edges=2)), "2 edges")


def test_each_input_has_a_size_limit_in_bytes():
    limits, large = Limits(max_value_bytes=100), {"text": "é" * 50}
    assert names_limit(problem(task("a"), input=large, limits=limits), "100 bytes")
    assert names_limit(problem(task("a", input_payload=large), limits=limits), "100 bytes")


def test_an_input_may_be_nested_64_deep():
    assert compiled(task("a", input_payload=nested(64)), input=nested(64)).input == nested(64)
    assert names_limit(problem(task("a"), input=nested(65)), "limit of 64")
    assert names_limit(problem(task("a", input_payload=nested(65))), "limit of 64")


def test_a_condition_may_have_256_comparisons_and_be_16_deep():
    assert compiled(task("a", when={"any": [MINE] * 256}), task("b", when=nested(15, "not", MINE))).warnings == []
    assert names_limit(problem(task("a", when={"any": [MINE] * 257})), "256 comparisons")
    assert names_limit(problem(task("a", when=nested(16, "not", MINE))), "limit of 16")


def test_a_condition_counts_once_for_each_edge_that_stores_it():
    sources = [task(f"t{n}") for n in range(50)]
    join = task("join", when={"all": [cond(f"t{n}.result.ok", "exists") for n in range(50)]})
    assert names_limit(problem(*sources, join, limits=Limits(max_plan_bytes=20_000)), "20,000 bytes")


def test_a_value_that_holds_itself_is_too_deep():
    loop = []
    loop += [loop, loop]
    assert [flaw.past_limit for flaw in flaws(loop, 1000, 64)] == [True]


def test_a_long_chain_written_backwards_needs_no_recursion():
    chain = [task(f"t{n}", requires=[f"t{n + 1}"]) for n in range(3000)]
    assert len(compiled(*chain, task("t3000")).structure.links) == 3000
    assert problem(*chain, task("t3000", requires=["t0"])).code == "cycle"
