"""A mistake in a recipe is found when the app loads, on its line."""

import pytest

from synedrix import App, Refused, flow
from tests.flows.support import echo

HEAD = """
import contextlib, json, threading
from concurrent.futures import ThreadPoolExecutor
from synedrix import App, flow
from tests.flows.support import *
app = App("desk")
def raw(n: int): raise AssertionError("a tool ran")
app.tool("raw", side_effect_class="low")(raw)
@flow.group
def pack(line: Line):
    return reserve(line)
"""
RECIPE = """
@app.recipe("faulty", uses=[shop])
def faulty(order_id: int, name: str){returns}:
    order = lookup(order_id)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The problem's message. Its place must be the line marked `#!`, or else the body's first."""
    monkeypatch.chdir(tmp_path)

    def load(body, returns="", before=""):
        start = HEAD + before + RECIPE.format(returns=returns)
        source = start + "".join(f"    {line}\n" for line in body.splitlines())
        (file := tmp_path / "desk.py").write_text(source)
        with pytest.raises(Refused) as refusal:
            exec(compile(source, str(file), "exec"), {"__name__": "desk"})
        line = (source.partition("#!")[0] if "#!" in source else start).count("\n") + 1
        [problem] = refusal.value.errors
        assert (problem.path, problem.line) == (f"desk.py:{line}", line), problem
        return problem.message

    return load


@pytest.mark.parametrize(
    ("body", "cure"),
    [
        ("if order.total > 100: charge(1)", "with flow.when(condition)"),
        ("echo(order.urgent and order.coupon)", "with &, | and ~"),
        ("echo(1 if not order.urgent else 2)", "flow.when"),
        ("flow.task(echo(), when=1 < order.total < 5)", "a < b < c"),
        ("flow.task(echo(), when=order.total > 1 & order_id < 5)", "bracket each side"),
        ("flow.task(echo(), when=order.coupon)", "not declared a bool"),
        ("flow.task(echo(), when=name in ['a'])", "`in`"),
        ("flow.task(echo(), when='a' in name)", '"contains"'),
        ("for line in order.lines: reserve(line)", "flow.for_each"),
        ("echo(**order)", "never has a value"),
        ("echo(f'Order {order_id}')", "flow.text"),
        ("echo(f'Order {order_id!r}')", "flow.text"),
        ("echo('Order %s' % order_id)", "flow.text"),
        ("echo('Order ' + name)", "flow.text"),
        ("echo(', '.join([name]))", "flow.text"),
        ("echo(json.dumps(order))", "@app.function"),
        ("charge(order.total * 2)", "no arithmetic"),
        ("echo(len(order.lines))", "@app.function"),
        ("echo({'a': 1}[name])", "@app.function"),
        ("echo(name.upper())", "@app.function"),
        ("echo(order.lines[-1])", "a position from 0"),
        ("echo(order.total > 1)", "a condition is not a value"),
        ("order.total = 5", "cannot be changed"),
        ("reserve(Line(sku=name))", "Write a dict"),
        ("if order.coupon is None: charge(1)", "== None"),
        ("if isinstance(name, str): charge(1)", "== None"),
        ("match order.coupon:\n    case None: charge(1)", "`match`"),
        ("try: charge(1)\nexcept Exception: refund('a')", "retry, fallback or compensation"),
        ("try: bool(order)\nexcept Exception: pass", "flow.when"),
        ("with flow.when(order.urgent):\n    return charge(1) #!\nrefund('a')", "below the block"),
        ("fee = 0\nwith flow.when(order.urgent):\n    fee = 5 #!\ncharge(fee)", "flow.either"),
        ("fees = {}\nwith flow.when(order.urgent):\n    fees['rush'] = 5 #!\necho(fees)", "flow.either"),
        ("fees = []\nwith flow.when(order.urgent):\n    fees.append(5) #!\necho(fees)", "flow.either"),
        ("if flow.call('core.echo').a is None: echo()", "== None"),
        ("if flow.goal.message is None: echo()", "== None"),
        ("if flow.when(order.urgent): charge(1)", "Write `with flow.when"),
        ("raw(1)", 'would run "raw" now'),
        ("if type(name) == str: charge(1)", "`type`"),
        ("if hasattr(flow.call('core.echo'), 'a'): charge(1)", "`hasattr`"),
        ("with contextlib.suppress(Exception): charge(1)", "retry, fallback or compensation"),
        ("ThreadPoolExecutor().map(charge, [1, 2])", "side by side"),
        ("threading.Thread(target=charge, args=[1]).start()", "side by side"),
        ("fee = 0\nwith flow.when(order.urgent):\n    fee = 5 #!\nfee = fee + 1\ncharge(fee)", "flow.either"),
        ("fee = 0\nwith flow.when(order.urgent):\n    fee = 5 #!\nfee += 1\ncharge(fee)", "flow.either"),
        (
            "for n in (1, 2):\n    with flow.when(order_id == n):\n        paid = charge(n) #!\necho(paid)",
            "flow.either",
        ),
    ],
)
def test_python_that_a_plan_cannot_follow_names_its_cure(load, body, cure):
    assert cure in load(body)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("charge(order.totl)", 'Did you mean "total"?'),
        ("charge(1, nte='x')", 'charge.input_payload.nte: the input of "payments.charge": "nte" is not a declared key'),
        ("charge()", '"amount" is a required property'),
        ("charge(1, 'a', 'b')", "takes 2 arguments by position (amount, note)"),
        ("charge(1, amount=2)", '"amount" twice'),
        ("lookup('seven')", 'is not of type "integer"'),
        ("lookup(order.coupon)", "order_id must be number, but is string"),
        ("reserve(charge(1))", "a field too many"),
        ("reserve({'count': order_id})", 'line needs "sku"'),
        ("pack(name)", "pack: line must be object, but is string"),
        ("echo(pack(order.lines[0]).ident)", 'no "ident"'),
        ("echo(flow.receive('paid', schema=Receipt).payload.di)", 'no "di"'),
        ("flow.call('support.anser', id=name)", 'Did you mean "support.answer"?'),
        ("flow.call('support.answer', id=order_id)", "id must be string"),
        ("flow.call('zzz')", "list it in `uses`"),
        ("flow.task(echo(), when=order.status == 'payed')", 'Did you mean "paid"?'),
        ("done = echo()\nflow.task(done, rety=3) #!", 'echo.rety: unknown field "rety". Did you mean "retry"?'),
        ("flow.task(reserve(order.lines[0]), retry=3)", "not declared idempotent"),
        ("flow.task(echo(), task_id='goal')", "reserved"),
        ("flow.task(charge(1), compensation=refund('a'))", "Put `lambda:`"),
        ("flow.task(charge(1), compensation=refund)", "charge_id must be string, but is object"),
        ("flow.task(charge(1), compensation=page)", "which has a default"),
        ("flow.task(charge(1),\n    compensation=lambda: refund()) #!", "charge.compensation.input_payload"),
        ("flow.race(charge(1), flow.wait(5))", "cannot be in a race"),
        ("flow.for_each(name, reserve, max_items=5)", "needs a list"),
        ("flow.for_each(order.lines, lambda l: [reserve(l), echo()], max_items=5)", "Put several in a @flow.group"),
        ("flow.for_each(order.lines, lambda l: reserve(l).id, max_items=5)", "whole result"),
        ("flow.repeat(lambda last: page(last.next), until=lambda p: p.next == 'z', max_times=5)", "Add a default"),
        ("flow.group(lambda: charge(order.total))()", "A group reads only its own arguments"),
    ],
)
def test_a_wrong_field_argument_or_type_is_refused(load, body, said):
    assert said in load(body)


def test_types_are_followed_into_a_group(load):
    group = "@flow.group\ndef bill(order):\n    refund(order.urgent) #!\n"

    assert "charge_id must be string, but is boolean" in load("bill(order)", before=group)


def test_a_helper_is_looked_at_too(load):
    helper = "def fee(coupon):\n    return 5 if coupon is None else 0 #!\n"

    assert "== None" in load("charge(fee(order.coupon))", before=helper)


def test_an_item_stays_in_its_own_list(load):
    body = """kept = []
def first(line):
    kept.append(line)
    echo(line)
flow.for_each(order.lines, first, max_items=5)
flow.for_each([1], lambda _: echo(kept[0]), max_items=1) #!"""

    assert "its own for_each" in load(body)


@pytest.mark.parametrize(("output", "said"), [("{'id': order_id}", "output.id must be string"), ("{}", 'needs "id"')])
def test_the_output_must_fit_the_return_type(load, output, said):
    assert said in load(f"return {output}", returns=" -> Receipt")


def test_an_async_helper_that_would_never_run_is_refused(load):
    assert "would never run" in load("helper(order)", before="async def helper(order): charge(order.total)\n")


def test_ordinary_python_on_constants_is_welcome():
    @App("desk").recipe("regions")
    def regions(urgent: bool):
        for region in ("north", "south", None):
            if region is not None:
                with flow.when(urgent):
                    said = echo(f"to {region}")
                    echo(said)

    assert [task["task_id"] for task in flow.plan(regions)["tasks"]] == ["echo", "echo_2", "echo_3", "echo_4"]


def test_a_recipe_that_is_declared_or_called_wrongly_is_refused():
    app = App("desk")

    async def awaited(): ...
    def empty(): ...
    def fine():
        echo()

    for function, said in ((awaited, "without `await`"), (empty, "at least one task"), (lambda ctx: 1, "no Context")):
        with pytest.raises(Refused, match=said):
            app.recipe("one")(function)
    with pytest.raises(Refused, match='Did you mean "labels"'):
        app.recipe("one", lables={})(fine)
    for arguments, options in (([fine], {}), (["one"], {"parameters": {}}), (["one", {"tasks": []}], {"labels": {}})):
        with pytest.raises(TypeError, match="recipe"):
            app.recipe(*arguments, **options)
    with pytest.raises(TypeError, match="is a recipe"):
        app.recipe("one")(fine)()
    with pytest.raises(Refused, match="only in the body"):
        flow.wait(5)
