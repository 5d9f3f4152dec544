"""Questions put to an executor's contract, which is a JSON Schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import jsonschema_rs

from synedrix.domain.errors import Path, at_paths, did_you_mean
from synedrix.domain.values import Json, encode
from synedrix.domain.values.references import position

Schema = dict[str, Json] | bool
_KINDS = frozenset({"null", "boolean", "number", "string", "array", "object"})
_DIALECTS = [
    *(f"https://json-schema.org/draft/{date}/schema" for date in ("2020-12", "2019-09")),
    *(f"http://json-schema.org/draft-0{number}/schema" for number in (7, 6, 4)),
]


class NoSuchPath(Exception):
    """The contract rules this path out. The text says why."""


@dataclass(frozen=True)
class Breach:
    path: Path
    message: str
    # Whether the value at `path` breaks the contract by its keys alone, whatever lies beneath them.
    by_keys: bool


def schema_fault(schema: Json) -> str | None:
    """Why something that a user wrote is no JSON Schema. One that refers to an address is not fetched."""
    if schema is None:
        return None
    # The validator would fetch any other dialect from its address.
    if isinstance(schema, dict) and str(schema.get("$schema", _DIALECTS[0])).removesuffix("#") not in _DIALECTS:
        return f"this is not a usable JSON Schema: its $schema is unknown. Leave it out, or write {_DIALECTS[0]}"
    try:
        jsonschema_rs.meta.validate(schema)
        jsonschema_rs.validator_for(schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return f"this is not a usable JSON Schema: {str(error).splitlines()[0][:300]}"
    return None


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
            # Of a list, what is unexpected is the items themselves, which may be secret.
            if isinstance(error.instance, dict) and (unexpected := getattr(error.kind, "unexpected", None)):
                known = [key for option in self._described(path) for key in option.get("properties", ())]
                for key in unexpected:
                    yield Breach((*path, key), f'"{key}" is not a declared key.{did_you_mean(key, known)}', True)
            elif keyword == "anyOf":
                # Where only one alternative has the value's type, as in `int | None`, its complaint is the useful one.
                faults = [found[0] for found in getattr(error.kind, "context", ()) if found]
                near = [f for f in faults if f.schema_path[-1:] != ["type"] or tuple(f.instance_path) != path]
                if len(near) == 1:
                    yield Breach(tuple(near[0].instance_path), near[0].message, False)
                else:
                    kinds = " or ".join(sorted(_kinds(self._described(path))))
                    yield Breach(path, f"the value is not a valid {kinds}", False)
            else:
                yield Breach(path, error.message, keyword == "required")

    def complaint(self, name: str, value: Json) -> str:
        """Its first few breaches as one message, which calls the value `name`. Empty if it has none."""
        return at_paths(name, ((breach.path, breach.message) for breach in islice(self.breaches(value), 5)))

    def kinds_at(self, path: Path) -> frozenset[str]:
        """The JSON types that a value at this path may have. Raises `NoSuchPath`."""
        return _kinds(self._at(path))

    def words_at(self, path: Path) -> list[Json] | None:
        """Every value allowed at this path, where the contract lists them."""
        words: list[Json] = []
        for option in self._at(path):
            if "enum" in option or "const" in option or option.get("type") == "null":
                words += option.get("enum", [option.get("const")])
            else:
                return None
        return words

    @cached_property
    def _has_secrets(self) -> bool:
        return b'"writeOnly"' in encode(self.schema)

    def secret_at(self, path: Path, depth: int = 0) -> Path | None:
        """The place of a secret that every value at this path is, or holds. Only its mask is stored."""
        places = []
        for option in self._described(path) if depth < 4 and self._has_secrets else [{}]:
            within = (self.secret_at((*path, key), depth + 1) for key in option.get("required", ()))
            is_secret = option.get("writeOnly") and option.get("format") == "password"
            places.append(path if is_secret else next((place for place in within if place is not None), None))
        return None if None in places else next(iter(places), None)

    def _described(self, path: Path) -> list[dict[str, Json]]:
        """The validator understands more keywords than `_at` does, so it can name a place that `_at` cannot find."""
        try:
            return self._at(path)
        except NoSuchPath:
            return [{}]

    def _at(self, path: Path) -> list[dict[str, Json]]:
        options = list(self._alternatives(self.schema))
        for part in path:
            parents = options
            children = (child for parent in parents for child in _children(parent, part))
            # By identity, or a recursive union would double the options at each step.
            options = list({id(found): found for child in children for found in self._alternatives(child)}.values())
            if not options:
                known = [key for parent in parents for key in parent.get("properties", ())]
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


def _kinds(options: list[dict[str, Json]]) -> frozenset[str]:
    kinds: set[str] = set()
    for option in options:
        stated = option.get("type", _KINDS)
        kinds.update([stated] if isinstance(stated, str) else stated)
    return frozenset("number" if name == "integer" else name for name in kinds)


def _children(schema: dict[str, Json], part: str | int) -> Iterator[Schema]:
    stated = schema.get("type")
    if stated == "object":
        properties = schema.get("properties", {})
        # A model lists all its fields, whether or not it forbids others.
        others = "patternProperties" in schema or schema.get("additionalProperties", not properties)
        yield properties.get(str(part), others)
    elif stated == "array":
        if (index := position(part)) is not None:
            leading = schema.get("prefixItems", [])
            yield leading[index] if index < len(leading) else schema.get("items", not leading)
    elif not isinstance(stated, str):
        yield True
