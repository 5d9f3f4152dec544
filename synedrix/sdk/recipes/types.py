"""What is known of a symbolic value. Unlike the compiler's view, this follows it into a group and out again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from synedrix.domain.errors import Path, Refused, show_path
from synedrix.domain.plans.recipes import schema_of_fields
from synedrix.domain.values import Json
from synedrix.domain.values.contracts import Contract, NoSuchPath
from synedrix.domain.values.references import MISSING
from synedrix.sdk.shapes import Shape, _Schema
from synedrix.sources import configured_limits, to_json

_DEEPEST = 6


@dataclass(frozen=True)
class Type:
    contract: Contract
    path: Path = ()
    # Whether it came from outside, where a field that has a default may be left out.
    sparse: bool = False
    # Parts that another contract describes. `None` stands for every element of a list.
    parts: Mapping[str | int | None, "Type"] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Json, *, sparse: bool = False) -> "Type":
        return cls(Contract(schema or {}), sparse=sparse)

    @classmethod
    def record(cls, fields: Mapping[str, "Type"]) -> "Type":
        return cls(Contract(schema_of_fields({name: {} for name in fields})), parts=dict(fields.items()))

    @classmethod
    def list_of(cls, element: "Type") -> "Type":
        return replace(cls.of({"type": "array"}), parts={None: element})

    def at(self, key: str | int) -> "Type":
        """Raises `NoSuchPath`."""
        self.contract.kinds_at(path := (*self.path, key))
        return self.parts.get(key) or self.parts.get(None) or Type(self.contract, path, self.sparse)

    @property
    def kinds(self) -> frozenset[str]:
        """Null counts only where there is nothing else."""
        kinds = self.contract.kinds_at(self.path)
        return kinds - {"null"} or kinds

    @property
    def schema(self) -> Json:
        """Empty for a union."""
        options = [option for option in self.contract._described(self.path) if option.get("type") != "null"]
        return options[0] if len(options) == 1 else {}

    def default_of(self, key: str | int) -> Json:
        described = self.schema.get("properties", {}).get(key) if self.sparse else None
        return described.get("default", MISSING) if isinstance(described, dict) else MISSING


ANY, TEXT = Type.of({}), Type.of({"type": "string"})


class _WithUsableDefaults(_Schema):
    """A plan fills in a schema's defaults, where a function would get them from its types."""

    def get_default_value(self, schema: Any) -> Any:
        # Other factories, such as the time, are meant to give a new value each time.
        factory = schema.get("default_factory")
        return factory() if factory in (list, dict, set, tuple) else super().get_default_value(schema)

    def encode_default(self, dft: Any) -> Any:
        """Pydantic would write a decimal as text, which no condition can compare with a number."""
        try:
            return to_json(dft, configured_limits())
        except Refused:
            return super().encode_default(dft)


def schema_for_input(shape: Shape) -> Json:
    return shape._adapter.json_schema(schema_generator=_WithUsableDefaults)


def misfit(given: Type, wanted: Type, at: Path) -> str | None:
    """Why no value of one type can be of the other."""
    if wanted.contract.kinds_at(wanted.path).isdisjoint(given.kinds):
        return f"{show_path(at)} must be {' or '.join(sorted(wanted.kinds))}, but is {' or '.join(sorted(given.kinds))}"
    keys: list[str | int] = []
    if given.kinds == wanted.kinds == {"array"}:
        keys = [key for key in given.parts if key is not None] or [0]
    elif given.kinds == wanted.kinds == {"object"}:
        keys = list(dict.fromkeys([*given.schema.get("properties", ()), *wanted.schema.get("required", ())]))
    for key in keys if len(at) < _DEEPEST else ():
        try:
            part = given.at(key)
        except NoSuchPath:
            return f'{show_path(at)} needs "{key}", which this value does not have'
        try:
            if found := misfit(part, wanted.at(key), (*at, key)):
                return found
        except NoSuchPath as error:
            if key in given.schema.get("required", ()) and wanted.schema.get("additionalProperties") is False:
                return f"{show_path(at)} has a field too many: {error}"
    return None
