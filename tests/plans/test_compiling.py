"""What a valid plan becomes: its links, its executors and its defaults."""

from decimal import Decimal

import pytest

from synedrix.domain.plans.plan import Retry
from synedrix.domain.registry.catalog import Catalog
from tests.plans.support import NUMBER, compiled, cond, definition, edge, executor, problem, record, ref, task

FAILED = cond("a.status", "eq", "failed")
OK = cond("a.result.ok", "eq", True)


def links(*edges, **fields):
    structure = compiled(task("a"), task("b", **fields), edges=list(edges)).structure
    return {(link.edge_type, link.accepts) for link in structure.links}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"requires": ["a"]}, {("requires", "success")}),
        ({"requires_any": ["a"]}, {("requires", "any_of")}),
        ({"after": ["a"]}, {("requires", "every_ending")}),
        ({"input_payload": {"n": ref("a.result.n")}}, {("data", "success")}),
        ({"input_payload": {"n": ref("a.result.n", default=0)}}, {("data", "absence")}),
        ({"input_payload": {"n": ref("goal.input.n", default=ref("a.result.n"))}}, {("data", "absence")}),
        ({"input_payload": {"n": ref("a.reason.code")}}, {("data", "every_ending")}),
        ({"when": OK}, {("conditional", "success")}),
        ({"when": {"any": [FAILED, OK]}}, {("conditional", "every_ending")}),
        (
            {"when": FAILED, "input_payload": {"n": ref("a.result.n", default=0)}},
            {("conditional", "every_ending"), ("data", "every_ending")},
        ),
        ({"approval": {"when": OK}}, {("data", "success")}),
        ({"fallback": {"required_capability": "core.echo", "input_payload": {"n": ref("a.result")}}}, set()),
    ],
)
def test_shorthand_becomes_links_that_say_what_they_accept(fields, expected):
    assert links(**fields) == expected


def test_a_written_data_edge_leaves_a_default_its_meaning():
    assert links(edge("a", "b", "data"), input_payload={"n": ref("a.result.n", default=0)}) == {("data", "absence")}


def test_a_link_stated_twice_is_one_edge():
    plan = compiled(task("a"), task("b", requires=["a", "a"]), edges=[edge("a", "b", "requires")])
    assert len(plan.structure.links) == 1


def test_a_bare_governance_edge_wants_the_decision_allow():
    [link] = compiled(task("a"), task("b"), edges=[edge("a", "b", "governance")]).structure.links
    assert link.condition == cond(["a", "result", "decision"], "eq", "allow")


def test_a_conditional_edge_also_waits_for_the_other_tasks_that_it_reads():
    plan = compiled(task("a"), task("b"), task("c"), edges=[edge("b", "c", "conditional", condition=OK)])
    node = plan.structure.nodes["c"]
    assert (node.sources, len(node.conditions)) == ({"a", "b"}, 1)


@pytest.mark.parametrize("written", [edge("a", "b", "conditional"), edge("a", "b", "requires", condition=OK)])
def test_an_edge_and_its_condition_must_go_together(written):
    assert problem(task("a"), task("b"), edges=[written]).code == "invalid_condition"


def test_a_condition_that_reads_no_task_is_kept_on_its_task():
    when = cond("goal.input.n", "gt", 1)
    assert definition(task("a", when=when), input={"n": 2}).when == when


def test_a_bare_task_gets_one_attempt_and_five_minutes():
    made = definition(task("a"))
    assert (made.retry.max_attempts, made.timeout_ms, made.approval_mode, made.inline) == (1, 300_000, "none", True)


@pytest.mark.parametrize(
    ("written", "mode"),
    [
        (task("a", "mail.send"), "policy"),
        (task("a", "contracts.sign"), "hitl"),
        (task("a", approval={}), "hitl"),
        (task("a", approval={"when": cond("goal.submitter", "eq", "bob")}), "conditional"),
        (task("a", side_effect_class="high"), "policy"),
    ],
)
def test_the_approval_mode_follows_from_the_plan_and_the_executor(written, mode):
    made = definition(written)
    assert (made.approval_mode, made.policy_required) == (mode, True)


def test_a_task_given_a_side_effect_is_not_run_inline():
    assert not definition(task("a", side_effect_class="low")).inline


def test_the_newest_version_is_chosen_unless_the_task_is_already_bound():
    old = definition(task("a", "risk.score", executor={"version": "1.9"}))
    assert definition(task("a", "risk.score")).executor.version == "1.10"
    assert definition(task("a", "risk.score"), bound={"a": old}).executor.version == "1.9"


def test_a_tenants_own_executor_is_chosen_even_while_it_is_down():
    own = executor("tax.rate", app="acme/tax", tenant_id="acme", available=False)
    catalog = Catalog([executor("tax.rate", version="9"), own])
    assert definition(task("a", "tax.rate"), catalog=catalog).app == "acme/tax"


def test_backoff_doubles_up_to_its_ceiling():
    retry = Retry(backoff_ms=100, max_backoff_ms=500)
    assert [retry.delay_ms(failures) for failures in (1, 2, 3, 4)] == [100, 200, 400, 500]


def test_a_contract_is_checked_with_exact_numbers():
    catalog = Catalog([executor("pay", input_schema=record(amount=NUMBER | {"maximum": 100}))])
    within, over = (task("a", "pay", input_payload={"amount": Decimal(n)}) for n in ("100.0", "100." + "0" * 20 + "1"))
    assert definition(within, catalog=catalog).input_payload == {"amount": 100}
    assert problem(over, catalog=catalog).path == "tasks[0].input_payload.amount"


def test_a_contract_with_patterned_keys_is_read_and_written():
    schema = {"type": "object", "patternProperties": {"^x_": record(n=NUMBER)}, "additionalProperties": False}
    catalog = Catalog([executor("tags", input_schema=schema, output_schema=schema)])
    reader = task("b", "tags", input_payload={"x_2": {"n": ref("a.result.x_1.n"), "m": 1}})
    assert problem(task("a", "tags"), reader, catalog=catalog).path == "tasks[1].input_payload.x_2.m"


def test_a_long_path_through_a_recursive_union_is_followed():
    node = {"$ref": "#/$defs/node"}
    tree = {"$defs": {"node": {"anyOf": [record(next=node, a=NUMBER), record(next=node, b=NUMBER)]}}, **node}
    catalog = Catalog([executor("tree", output_schema=tree)])
    found = problem(task("a", "tree"), output=ref("a.result" + ".next" * 60 + ".c"), catalog=catalog)
    assert found.message.endswith('its contract has no "c".')
