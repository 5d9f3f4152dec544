"""A small catalog, and short ways to compile a plan against it."""

import pytest

from synedrix.domain.errors import Refused
from synedrix.domain.limits import Limits
from synedrix.domain.plans.compiler import Submission, compile_plan
from synedrix.domain.registry.catalog import Catalog, Executor
from synedrix.domain.values.documents import read_document

ALICE = Submission("acme", "alice")
LIMITS = Limits()
NUMBER, TEXT = {"type": "number"}, {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def executor(capability, **declared):
    usual = {"app": "shop", "id": capability, "version": "1", "type": "tool", "input_schema": {"type": "object"}}
    return Executor(capability=capability, **usual | declared)


CATALOG = Catalog(
    [
        executor("core.echo", app="core", type="deterministic_function", inline=True),
        executor(
            "orders.lookup",
            timeout_ms=10_000,
            input_schema=record(order_id={"type": "integer"}),
            output_schema=record(
                total=NUMBER,
                state={"type": "string", "enum": ["open", "paid"]},
                lines={"type": "array", "items": record(sku=TEXT)},
            ),
        ),
        executor("payments.refund", side_effect_class="irreversible", input_schema=record(amount=NUMBER)),
        executor("mail.send", side_effect_class="low", idempotent=False),
        executor("contracts.sign", side_effect_class="high", approval_mode="hitl"),
        executor("risk.score", version="1.9"),
        executor("risk.score", version="1.10"),
        executor("ledger.read", app="globex/books", tenant_id="globex"),
        executor("stock.count", app="acme/depot", tenant_id="acme", business_instance_id="north"),
    ]
)


def task(task_id, capability="core.echo", **fields):
    return {"task_id": task_id, "required_capability": capability, **fields}


def edge(source, target, edge_type, **fields):
    return {"source_task_id": source, "target_task_id": target, "edge_type": edge_type, **fields}


def ref(path, **default):
    return {"$from": path, **default}


def cond(source, op, *value):
    return {"source": source, "op": op} | ({"value": value[0]} if value else {})


def compiled(*tasks, by=ALICE, catalog=CATALOG, limits=LIMITS, bound=None, **fields):
    return compile_plan({"tasks": list(tasks), **fields}, by, catalog, limits, bound)


def definition(written, **options):
    return compiled(written, **options).structure.nodes[written["task_id"]].task


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as caught:
        call(*arguments, **options)
    return caught.value.errors


def problem(*tasks, **options):
    """The only problem of a plan."""
    [only] = refusal(compiled, *tasks, **options)
    return only


def read(text, syntax="yaml", limits=LIMITS):
    return read_document(text.encode() if isinstance(text, str) else text, syntax, limits)


def compile_file(text, syntax="yaml"):
    document = read(text, syntax)
    with document.placing():
        return compile_plan(document.value, ALICE, CATALOG, LIMITS)


def call(**changes):
    """What a policy rule sees."""
    return {
        "capability": "payments.refund",
        "executor": {"type": "tool", "id": "refund", "version": "1"},
        "side_effect_class": "high",
        "input": {"amount": 50},
        "submitter": "alice",
        "tenant_id": "acme",
        "business_instance_id": None,
    } | changes
