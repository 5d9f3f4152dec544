"""The fourteen checks that the spec asks of a validator, in its order."""

from dataclasses import replace

import pytest

from tests.plans.support import ALICE, compiled, cond, definition, edge, problem, ref, refusal, task

ORDER = task("order", "orders.lookup", input_payload={"order_id": 7})


def refund(**fields):
    return task("refund", "payments.refund", **{"input_payload": {"amount": 5}} | fields)


def test_two_tasks_cannot_share_an_id():
    found = problem(task("pack"), task("pack"))
    assert (found.code, found.path) == ("duplicate_task", "tasks[1].task_id")


@pytest.mark.parametrize("name", ["goal", "item", "", "two words", "a/b", "x" * 201, 7])
def test_a_reserved_or_malformed_id_is_refused(name):
    found = problem(task(name))
    assert (found.code, found.path) == ("invalid_document", "tasks[0].task_id")


@pytest.mark.parametrize("name", ["étape-1", "注文", "हिन्दी", "QC.trim_2", "x" * 200])
def test_an_id_may_be_in_any_script(name):
    assert definition(task(name)).task_id == name


@pytest.mark.parametrize(
    ("fields", "plan", "path"),
    [
        ({"requires": ["pakc"]}, {}, "tasks[1].requires[0]"),
        ({"requires_any": ["pack", "pakc"]}, {}, "tasks[1].requires_any[1]"),
        ({"after": ["pakc"]}, {}, "tasks[1].after[0]"),
        ({"when": cond("pakc.status", "eq", "failed")}, {}, "tasks[1].when.source"),
        ({"input_payload": {"n": ref("pakc.result", default=0)}}, {}, "tasks[1].input_payload.n.$from"),
        ({}, {"edges": [edge("pakc", "ship", "governance")]}, "edges[0].source_task_id"),
        ({}, {"edges": [edge("ship", "pakc", "requires")]}, "edges[0].target_task_id"),
        ({}, {"output": {"n": ref("pakc.result")}}, "output.n.$from"),
    ],
)
def test_every_mention_of_a_task_must_name_one(fields, plan, path):
    found = problem(task("pack"), task("ship", **fields), **plan)
    assert (found.code, found.path) == ("unknown_task", path)
    assert 'Did you mean "pack"?' in found.message


def test_a_dotted_id_in_a_dotted_path_is_explained():
    found = problem(task("qc.trim"), task("next", input_payload={"n": ref("qc.trim.result")}))
    assert "[qc.trim, result]" in found.message


def test_a_cycle_is_shown_even_when_a_reference_closes_it():
    found = problem(
        task("quote", input_payload={"tax": ref("tax.result")}),
        task("price", requires=["quote"]),
        task("tax", after=["price"]),
    )
    assert found.code == "cycle"
    assert found.message.endswith("quote → price → tax → quote")


def test_separate_cycles_are_each_reported():
    errors = refusal(compiled, task("a", requires=["a"]), task("b", requires=["c"]), task("c", requires=["b"]))
    assert [error.code for error in errors] == ["cycle", "cycle"]


@pytest.mark.parametrize(("field", "more"), [("fallback", {}), ("remediation", {"on": ["stale"]})])
def test_a_fallback_or_remediation_cannot_read_what_comes_after_its_task(field, more):
    other = {"required_capability": "core.echo", "input_payload": {"n": ref("last.result")}, **more}
    found = problem(task("first", **{field: other}), task("last", requires=["first"]))
    assert found.code == "cycle"
    assert found.message.endswith("first → last → first")


def test_a_capability_must_be_offered():
    found = problem(task("a", "payment.refund"))
    assert found.code == "unknown_capability"
    assert 'Did you mean "payments.refund"?' in found.message


def test_the_capability_of_a_fallback_must_be_offered():
    found = problem(task("a", fallback={"required_capability": "fax.transmit"}))
    assert (found.code, found.path) == ("unknown_capability", "tasks[0].fallback.required_capability")


@pytest.mark.parametrize("choice", [{"id": "nobody"}, {"type": "agent"}])
def test_a_named_executor_must_exist(choice):
    assert problem(task("a", executor=choice)).code == "unknown_executor"


def test_a_named_version_must_exist():
    found = problem(task("a", "risk.score", executor={"version": "2"}))
    assert (found.code, found.path) == ("unknown_version", "tasks[0].executor.version")


def test_a_key_cannot_use_a_capability_outside_its_limit():
    clerk = replace(ALICE, capabilities=["orders.*"])
    assert definition(ORDER, by=clerk).required_capability == "orders.lookup"
    assert problem(refund(), by=clerk).code == "authority_exceeded"
    assert problem(ORDER | {"fallback": {"required_capability": "core.echo"}}, by=clerk).code == "authority_exceeded"


def test_an_executor_cannot_be_given_work_outside_its_scope():
    assert problem(refund(executor={"id": "mail.send"})).code == "authority_exceeded"


@pytest.mark.parametrize(
    "loosened",
    [
        refund(approval_mode="none"),
        refund(policy_required=False),
        refund(side_effect_class="low"),
        task("a", "contracts.sign", approval_mode="policy"),
        task("a", "mail.send", approval_mode="policy", fallback={"required_capability": "contracts.sign"}),
        task("a", "contracts.sign", approval={"when": cond("goal.submitter", "eq", "bob")}),
    ],
)
def test_a_plan_cannot_loosen_the_cover_of_a_side_effect(loosened):
    assert problem(loosened).code == "side_effect_uncovered"


@pytest.mark.parametrize(
    "when",
    [
        "order.result.total > 100",
        True,
        None,
        {"all": []},
        {"not": cond("order.status", "exists"), "any": []},
        cond("order.result.total", ">", 100),
        cond("order.result.total", "gt"),
        cond("order.result.total", "exists", False),
        cond("order.result.total", "in", 100),
        cond("order..total", "exists"),
    ],
)
def test_a_condition_must_be_well_formed_data(when):
    assert problem(ORDER, task("next", when=when)).code == "invalid_condition"


@pytest.mark.parametrize(
    ("when", "advice"),
    [
        (cond("order.status", "ne", "suceeded"), 'Did you mean "succeeded"?'),
        (cond("order.reason.code", "in", ["timeout", "timed_out"]), 'never "timed_out"'),
        (cond("order.result.state", "eq", "payed"), 'Did you mean "paid"?'),
        (cond("order.result.totl", "gt", 1), 'Did you mean "total"?'),
        (cond("order.result.total", "eq", "100"), "is number, but this eq needs string"),
        (cond("order.reslt.total", "exists"), 'Did you mean "result"?'),
        (cond("goal.inputs.n", "eq", 1), "write goal.input"),
        (cond("goal.input.n", "eq", 1), "goal.input.n has no value"),
    ],
)
def test_a_condition_that_can_never_mean_what_it_says_is_refused(when, advice):
    found = problem(ORDER, task("next", when=when))
    assert found.code == "invalid_condition"
    assert advice in found.message


@pytest.mark.parametrize(
    ("payload", "advice"),
    [
        ({"amount": ref("goal.input.amuont")}, 'Did you mean "amount"?'),
        ({"amount": ref("order.result.totl", default=0)}, 'Did you mean "total"?'),
        ({"amount": ref("order.result.lines.0.sku")}, "must be number, but is string"),
        ({"amount": {"$concat": [1]}}, "must be number, but is string"),
        ({"amount": "5"}, '"number"'),
        ({"amount": ref("goal.input.note")}, '"number"'),
        ({}, '"amount" is a required property'),
        ({"amount": ref("order.result.total"), "currency": "EUR"}, '"currency" is not a declared key'),
    ],
)
def test_an_input_must_be_there_and_fit_the_contract(payload, advice):
    found = problem(ORDER, refund(input_payload=payload), input={"amount": 5, "note": "s3cret"})
    assert found.code == "input_unavailable"
    assert advice in found.message
    assert "s3cret" not in found.message


def test_a_task_that_the_input_switches_off_needs_no_input():
    wants = {"input_payload": {"code": ref("goal.input.coupon")}}
    given = cond("goal.input.coupon", "exists")
    plan = compiled(
        ORDER,
        task("check", when=given, **wants),
        task("both", when={"all": [given, cond("order.result.total", "gt", 0)]}, **wants),
        task("apply", requires=["check"], **wants),
        task("either", requires_any=["check", "both"], **wants),
    )
    assert len(plan.structure.nodes) == 5


@pytest.mark.parametrize("timeout", [0, -1, "5s", True, 10_001, 10**12])
def test_a_timeout_must_be_positive_and_within_what_the_executor_allows(timeout):
    found = problem(ORDER | {"timeout_ms": timeout})
    assert (found.code, found.path) == ("invalid_timeout", "tasks[0].timeout_ms")


@pytest.mark.parametrize("fields", [{"retry": {"max_attempts": 2}}, {"idempotency_required": True}])
def test_only_an_idempotent_effect_may_be_retried(fields):
    assert definition(refund(**fields)).idempotency_required
    assert problem(task("a", "mail.send", **fields)).code == "idempotency_undeclared"


def test_a_goal_stays_within_its_business_instance():
    count, south = task("a", "stock.count"), replace(ALICE, business_instance_id="south")
    assert compiled(count, business_instance_id="north").business_instance_id == "north"
    for found in (
        problem(count),
        problem(count, by=south),
        problem(task("a"), by=south, business_instance_id="north"),
        problem(task("a", business_instance_id="north"), by=south),
        problem(task("a"), by=replace(ALICE, instance_is_fixed=True), business_instance_id="north"),
    ):
        assert found.code == "business_instance_mismatch"


def test_nothing_in_a_plan_can_belong_to_another_tenant():
    assert definition(task("a", tenant_id="acme"), tenant_id="acme").task_id == "a"
    for found in (
        problem(task("a"), tenant_id="globex"),
        problem(task("a", tenant_id="globex")),
        problem(task("a"), task("b"), edges=[edge("a", "b", "requires", tenant_id="globex")]),
        problem(task("a", "ledger.read")),
    ):
        assert found.code == "tenant_mismatch"


def test_a_plan_without_tasks_has_no_way_to_finish():
    assert problem().code == "no_terminal_path"


def test_a_plan_whose_only_final_task_needs_both_branches_has_no_way_to_finish():
    found = problem(
        ORDER,
        task("remind", when=cond("order.result.state", "eq", "open")),
        task("thank", when=cond("order.result.state", "eq", "paid")),
        task("file", requires=["remind", "thank"]),
    )
    assert found.code == "no_terminal_path"
    assert "requires_any" in found.message
