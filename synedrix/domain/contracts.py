"""Questions put to an executor's contract, which is a JSON Schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import jsonschema_rs

from synedrix.domain.errors import Path, did_you_mean
from synedrix.domain.references import position
from synedrix.domain.values import Json

Schema = dict[str, Json] | bool
_KINDS = frozenset({"null", "boolean", "number", "string", "array", "object"})


class NoSuchPath(Exception):
    """The contract rules this path out. The text says why."""


@dataclass(frozen=True)
class Breach:
    path: Path
    message: str
    # Whether the value at `path` breaks the contract by its keys alone, whatever lies beneath them.
    by_keys: bool


class Contract:
    def __init__(self, schema: dict[str, Json]) -> None:
        self.schema = schema

    @cached_property
    def _validator(self) -> jsonschema_rs.Validator:
        # Masked, because messages are stored and shown, and an input may hold a secret.
        return jsonschema_rs.validator_for(self.schema, offline=True, mask="the value", validate_formats=False)

    def breaches(self, value: Json) -> Iterator[Breach]:
        if self._validator.is_valid(value):
            return
        for error in self._validator.iter_errors(value):
            path, keyword = tuple(error.instance_path), error.schema_path[-1] if error.schema_path else ""
            if unexpected := getattr(error.kind, "unexpected", None):
                known = [key for option in self._at(path) for key in option.get("properties", ())]
                for key in unexpected:
                    yield Breach((*path, key), f'"{key}" is not a declared key.{did_you_mean(key, known)}', True)
            elif keyword == "anyOf":
                yield Breach(path, f"the value is not a valid {' or '.join(sorted(self.kinds_at(path)))}", False)
            else:
                yield Breach(path, error.message, keyword == "required")

    def kinds_at(self, path: Path) -> frozenset[str]:
        """The JSON types that a value at this path may have. Raises `NoSuchPath`."""
        kinds: set[str] = set()
        for option in self._at(path):
            stated = option.get("type", _KINDS)
            kinds.update([stated] if isinstance(stated, str) else stated)
        return frozenset("number" if name == "integer" else name for name in kinds)

    def words_at(self, path: Path) -> list[Json] | None:
        """Every value allowed at this path, where the contract lists them."""
        words: list[Json] = []
        for option in self._at(path):
            if "enum" in option or "const" in option or option.get("type") == "null":
                words += option.get("enum", [option.get("const")])
            else:
                return None
        return words

    def _at(self, path: Path) -> list[dict[str, Json]]:
        options = list(self._alternatives(self.schema))
        for part in path:
            known = [key for option in options for key in option.get("properties", ())]
            options = [
                found for option in options for child in _children(option, part) for found in self._alternatives(child)
            ]
            if not options:
                raise NoSuchPath(f'its contract has no "{part}".{did_you_mean(part, known)}')
        return options

    def _alternatives(self, schema: Schema, depth: int = 0) -> Iterator[dict[str, Json]]:
        if schema is False:
            return
        if schema is True or depth > 16:
            yield {}
        elif "$ref" in schema:
            target = self.schema.get("$defs", {}).get(schema["$ref"].removeprefix("#/$defs/"), True)
            yield from self._alternatives(target, depth + 1)
        elif options := schema.get("anyOf") or schema.get("oneOf"):
            for option in options:
                yield from self._alternatives(option, depth + 1)
        else:
            yield schema


def _children(schema: dict[str, Json], part: str | int) -> Iterator[Schema]:
    stated = schema.get("type")
    if stated == "object":
        properties = schema.get("properties", {})
        # A model lists all its fields, whether or not it forbids others.
        yield properties.get(str(part), schema.get("additionalProperties", not properties))
    elif stated == "array":
        if (index := position(part)) is not None:
            leading = schema.get("prefixItems", [])
            yield leading[index] if index < len(leading) else schema.get("items", not leading)
    elif not isinstance(stated, str):
        yield True
