"""From a JSON Schema to fields, and back to an answer."""

from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel

from synedrix import Refused
from synedrix.console.fields import Sheet
from tests.plans.support import LIMITS


def read(schema, *texts):
    return Sheet(schema).read({f"field-{n}": text for n, text in enumerate(texts)}, LIMITS)


def test_a_pydantic_model_gets_plain_fields_and_an_empty_one_is_null_or_left_out():
    class Size(Enum):
        SMALL, LARGE = "s", "l"

    class Order(BaseModel):
        size: Size
        count: int | None
        spare: Size | None = None
        parts: list[str] = []

    fields = Sheet(schema := Order.model_json_schema()).fields

    assert [(field.title, field.kind, field.required) for field in fields] == [
        ("size", "choice", True),
        ("Count", "number", False),
        ("spare", "choice", False),
        ("Parts", "json", False),
    ]
    assert read(schema, '"l"') == {"size": "l", "count": None}


@pytest.mark.parametrize(
    ("schema", "kind", "text", "answer"),
    [
        ({"type": "string"}, "text", "007", "007"),
        ({"type": ["number", "null"]}, "number", " 19.90", Decimal("19.90")),
        ({"type": ["number", "null"]}, "number", "", None),
        ({"type": "boolean"}, "choice", "false", False),
        ({"enum": [1, "1", None]}, "choice", '"1"', "1"),
        ({}, "json", "[1]", [1]),
        ({"properties": {"a": {}}, "required": ["b"]}, "json", '{"b": 1}', {"b": 1}),
        ({"properties": {"a": {}}, "oneOf": [{"required": ["b"]}]}, "json", '{"b": 1}', {"b": 1}),
        ({"properties": {"csrf": True}}, "json", "1", {"csrf": 1}),
    ],
)
def test_any_schema_can_be_answered(schema, kind, text, answer):
    assert ([field.kind for field in Sheet(schema).fields], read(schema, text)) == ([kind], answer)


@pytest.mark.parametrize("text", ["1,5", "NaN", "true", '"5"', "1e999999999999999999999", "9" * 5000])
def test_what_is_no_usable_number_is_refused_at_its_field(text):
    with pytest.raises(Refused) as refusal:
        read({"properties": {"n": {"type": "number"}}}, text)

    assert [problem.path for problem in refusal.value.errors] == ["answer.n"]
