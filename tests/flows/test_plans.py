"""A recipe's function gives the plan that its YAML would."""

import inspect
import pickle
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from pydantic import BaseModel

from synedrix import App, flow
from synedrix.domain.plans.compiler import Submission, compile_plan
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.values.contracts import Contract
from synedrix.sdk.app import core_app
from synedrix.testing import Answer, ScriptedModel, Skip
from tests.flows.support import Line, Receipt, charge, echo, lookup, page, refund, reserve, shop
from tests.plans.support import LIMITS, read, ref
from tests.tenants import endings


@pytest.fixture
def app():
    return App("desk")


@pytest.fixture
def assert_same(app):
    def graph_hash(plan):
        catalog = Catalog(executor for each in (core_app(), shop, app) for executor in each.executors)
        return compile_plan(
            plan, Submission("acme", "alice", parameters=Contract({})), catalog, LIMITS
        ).structure.graph_hash

    def check(recipe, text):
        written = read(text).value
        assert flow.plan(recipe) == written
        assert graph_hash(flow.plan(recipe)) == graph_hash(written)

    return check


def test_calls_fields_and_compensation(app, assert_same):
    @app.recipe("pay", compensate="manual", labels={"team": "sales"}, priority=2)
    def pay(order_id: int) -> Receipt:
        """Take the money."""
        order = lookup(order_id)
        return flow.task(
            charge(order.total, note=flow.text("Order ", order_id, " by ", flow.goal.submitter)),
            retry=3,
            timeout_ms=timedelta(seconds=2),
            approval={"when": order.total > 100, "escalate": [{"after_ms": timedelta(days=1), "roles": ["cfo"]}]},
            compensation=lambda paid: flow.task(refund(paid.id), retry={"max_attempts": 5}),
        )

    assert_same(
        pay,
        """
        purpose: Take the money.
        compensate: manual
        labels: {team: sales}
        priority: 2
        tasks:
          - task_id: lookup
            required_capability: orders.lookup
            input_payload: {order_id: {$from: goal.input.order_id}}
          - task_id: charge
            required_capability: payments.charge
            input_payload:
              amount: {$from: lookup.result.total}
              note: {$concat: ["Order ", {$from: goal.input.order_id}, " by ", {$from: goal.submitter}]}
            retry: {max_attempts: 3}
            timeout_ms: 2000
            approval:
              when: {source: lookup.result.total, op: gt, value: 100}
              escalate: [{after_ms: 86400000, roles: [cfo]}]
            compensation:
              required_capability: payments.refund
              input_payload: {charge_id: {$from: charge.result.id}}
              retry: {max_attempts: 5}
        output: {$from: charge.result}
        """,
    )


def test_conditions_and_links(app, assert_same):
    @app.recipe("route")
    def route():
        order = flow.task(lookup(7), task_id="order")
        with flow.when(order.urgent | (100 < order.total)):  # noqa: SIM300
            fast = echo("fast")
            with flow.when(~flow.condition(order.status, "in", ["paid"])), flow.requires(fast):
                flow.task(echo(), requires=order, optional=True)
        slow = flow.task(echo({"$weird": 1}), when=order.coupon == None, task_id="echo.slow")  # noqa: E711
        last = flow.task(echo(flow.either(fast, slow["a b"][0], None)), requires_any=[fast, slow], after=order)
        flow.edge(order, last, "governance", flow.outcome(order).status == "succeeded")

    assert_same(
        route,
        """
        tasks:
          - {task_id: order, required_capability: orders.lookup, input_payload: {order_id: 7}}
          - task_id: echo
            required_capability: notes.echo
            input_payload: {value: fast}
            when: &hurry
              any:
                - {source: order.result.urgent, op: eq, value: true}
                - {source: order.result.total, op: gt, value: 100}
          - task_id: echo_2
            required_capability: notes.echo
            when: {all: [*hurry, {not: {source: order.result.status, op: in, value: [paid]}}]}
            requires: [echo, order]
            optional: true
          - task_id: echo.slow
            required_capability: notes.echo
            input_payload: {value: {$literal: {$weird: 1}}}
            when: {source: order.result.coupon, op: eq, value: null}
          - task_id: echo_3
            required_capability: notes.echo
            input_payload: {value: {$from: echo.result, default: {$from: [echo.slow, result, a b, 0], default: null}}}
            requires_any: [echo, echo.slow]
            after: [order]
        edges:
          - source_task_id: order
            target_task_id: echo_3
            edge_type: governance
            condition: {source: order.status, op: eq, value: succeeded}
        """,
    )


def test_lists_loops_and_groups(app, assert_same):
    @flow.group
    def sell(line, price=5):
        held = reserve(line)
        return {"receipt": flow.task(charge(price), requires=held)}

    @app.recipe("many")
    def many(lines: list[Line]):
        sold = flow.for_each(
            lines, lambda line: flow.task(sell(line), when=line.sku != "gift"), max_items=9, concurrency=2
        )
        pages = flow.repeat(
            lambda last: page(flow.either(last.next, None)),
            until=lambda last, round: (last.next == "end") | (round >= 3),
            max_times=5,
            every_ms=timedelta(minutes=1),
        )
        return [sold[0].receipt.id, flow.outcome(pages).items]

    assert_same(
        many,
        """
        tasks:
          - task_id: sell
            for_each: {items: {$from: goal.input.lines}, max_items: 9, concurrency: 2}
            when: {source: item.sku, op: ne, value: gift}
            input_payload: {line: {$from: item}, price: 5}
            tasks:
              - {task_id: reserve, required_capability: stock.reserve, input_payload: {line: {$from: goal.input.line}}}
              - task_id: charge
                required_capability: payments.charge
                input_payload: {amount: {$from: goal.input.price}}
                requires: [reserve]
            output: {receipt: {$from: charge.result}}
          - task_id: page
            required_capability: crm.list
            input_payload: {cursor: {$from: page.result.next, default: null}}
            repeat:
              until: {any: [{source: page.result.next, op: eq, value: end}, {source: item, op: ge, value: 3}]}
              max_times: 5
              every_ms: 60000
        output: [{$from: sell.result.0.receipt.id}, {$from: page.items}]
        """,
    )


def test_messages_timers_forms_and_races(app, assert_same):
    @app.recipe("waits")
    def waits(invoice: int):
        paid = flow.receive("invoice.paid", invoice, timeout_ms=timedelta(days=14))
        form = flow.ask("VAT?", {"type": "integer"}, paid.payload, approval={"roles": ["finance"]})
        flow.race(paid, flow.wait(timedelta(hours=1)))
        flow.race(form, flow.wait(until=datetime(2031, 1, 2, tzinfo=UTC)), name="answer")

    assert_same(
        waits,
        """
        tasks:
          - task_id: invoice_paid
            required_capability: core.receive
            input_payload: {name: invoice.paid, key: {$from: goal.input.invoice}}
            timeout_ms: 1209600000
            race: race_1
          - task_id: ask
            required_capability: core.ask
            input_payload: {question: "VAT?", schema: {type: integer}, context: {$from: invoice_paid.result.payload}}
            approval: {roles: [finance]}
            race: answer
          - {task_id: wait, required_capability: core.wait, input_payload: {seconds: 3600}, race: race_1}
          - task_id: wait_2
            required_capability: core.wait
            input_payload: {until: "2031-01-02T00:00:00Z"}
            race: answer
        """,
    )


def test_agents_recipes_and_repairs(app, assert_same):
    @dataclass
    class Note:
        text: str

    @app.recipe("inner")
    def inner(cursor: str) -> Receipt:
        return Receipt.model_construct(id=flow.task(page(cursor), fallback=page).next)

    @app.recipe("outer", uses=[shop])
    def outer():
        answer = flow.call("support.answer", inner("a"))
        mend = lambda: flow.task(page(), on=["stale"])  # noqa: E731
        flow.task(echo(Note(answer.next)), fallback=lambda: echo(), remediation=mend)

    assert_same(
        inner,
        """
        tasks:
          - task_id: page
            required_capability: crm.list
            input_payload: {cursor: {$from: goal.input.cursor}}
            fallback: {required_capability: crm.list}
        output: {id: {$from: page.result.next}}
        """,
    )
    assert_same(
        outer,
        """
        tasks:
          - {task_id: inner, required_capability: inner, input_payload: {cursor: a}}
          - {task_id: answer, required_capability: support.answer, input_payload: {$from: inner.result}}
          - task_id: echo
            required_capability: notes.echo
            input_payload: {value: {text: {$from: answer.result.next}}}
            fallback: {required_capability: notes.echo, input_payload: {}}
            remediation: {required_capability: crm.list, on: [stale]}
        """,
    )


def test_a_recipe_may_start_itself_and_use_what_is_offered_elsewhere(app):
    @app.recipe("crawl", uses=["web.fetch"])
    def crawl(url: str):
        found = flow.call("web.fetch", url=url)
        flow.for_each(found.links, lambda link: flow.call("crawl", url=link), max_items=5)

    assert [task["required_capability"] for task in flow.plan(crawl)["tasks"]] == ["web.fetch", "crawl"]


@pytest.mark.parametrize(
    ("line", "expected"), [({"sku": "A"}, [1, "one", None]), ({"sku": "A", "count": 2}, [2, None, "more"])]
)
async def test_what_an_input_leaves_out_has_its_default(app, run_plan, line, expected):
    @app.recipe("count")
    def count(line: Line, least: Decimal = Decimal("1.5")):
        one, more = flow.task(echo("one"), when=line.count == 1), flow.task(echo("more"), when=line.count > 1)
        return flow.task(echo([line.count, flow.either(one, None), flow.either(more, None)]), when=least > 1)

    goal = await run_plan({"recipe": "count"}, input={"line": line}, apps=[app, shop], then=[])

    assert goal.output == expected


@pytest.mark.parametrize(
    ("decisions", "ending"), [({"ask": Answer({})}, "succeeded"), ({}, "skipped:upstream_skipped")]
)
async def test_the_default_of_an_answer_does_not_stand_in_for_a_form_that_lost(app, run_plan, decisions, ending):
    class Rate(BaseModel):
        vat: int = 19

    @app.recipe("rate")
    def rate():
        flow.race(form := flow.ask("Which rate?", Rate), flow.wait(60))
        echo(form.answer.vat)

    goal = await run_plan({"recipe": "rate"}, apps=[app, shop], decisions=decisions, then=[Skip(timedelta(hours=1))])

    assert endings(goal)["echo"] == ending


async def test_outside_a_recipe_a_declared_function_is_an_ordinary_one(app):
    def plain(text: str) -> str:
        return text

    again = app.function("notes.plain")(plain)
    app.agent("notes.write", agent_id="desk-agt-001", model=ScriptedModel([]), tools=[plain])

    assert ((await lookup(7)).total, page(cursor="b").next, again("x")) == (80, None, "x")
    assert inspect.iscoroutinefunction(lookup) and inspect.isfunction(page) and not inspect.iscoroutinefunction(page)
    assert (lookup.__doc__, list(inspect.signature(lookup).parameters)) == ("Finds an order.", ["order_id"])
    assert pickle.loads(pickle.dumps(page)) is page and {again} == {plain}


def test_a_declared_function_and_the_one_that_runs_share_their_attributes(app):
    @app.function("count")
    def count(step: int = 1) -> int:
        count.calls += step
        return count.calls

    count.calls, count.__defaults__ = 0, (5,)
    runs = app._declared["count"][2]

    assert (count(), runs(), vars(count), runs.calls) == (5, 10, {"calls": 10}, 10)
    assert not hasattr(count, "__wrapped__")


def test_what_is_declared_by_a_call_can_be_pickled_and_binds_as_it_did(app):
    class Desk:
        @app.function("static")
        @staticmethod
        def static(n: int) -> int:
            return n

    again = app.function("quote")(shlex.quote)

    assert pickle.loads(pickle.dumps(again)) is shlex.quote
    assert Desk().static(1) == 1


def test_a_name_from_a_conditional_block_may_be_read_in_the_same_turn_of_a_loop(app):
    @app.recipe("each", uses=[shop])
    def each(kind: int):
        for n in (1, 2):
            with flow.when(kind == n):
                paid = charge(n)
            echo(paid)

    assert [task["task_id"] for task in flow.plan(each)["tasks"]] == ["charge", "echo", "charge_2", "echo_2"]


async def test_a_recipe_runs_on_the_servers(acme):
    @acme.app.function("double")
    def double(number: int) -> int:
        return 2 * number

    @acme.app.recipe("doubles")
    def doubles(numbers: list[int]) -> list[int]:
        return flow.for_each(numbers, double, max_items=5)

    await acme.serve()
    goal = await acme.alice.run({"recipe": "doubles"}, input={"numbers": [1, 2]})

    assert (goal.status, goal.output, flow.plan(doubles)["output"]) == ("completed", [2, 4], ref("double.result"))
