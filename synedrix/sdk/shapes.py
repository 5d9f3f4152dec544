"""A type hint as JSON: its schema, how its values are read back, and what is lost on the way.

Pydantic does not read all that it writes. Where it would not, a type gets a validator made from a changed core schema.
"""

import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cached_property, partial
from itertools import combinations
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import PydanticCustomError, SchemaValidator, core_schema

from synedrix.domain.values import Json, decode, encode, kind, same
from synedrix.domain.values.python import (
    SECRET_CURE,
    Node,
    Unwritable,
    Writer,
    dumper,
    encoding_of,
    nodes,
    read_bytes,
    rewrite,
    written_length,
)

_MASK = "**********"
_CLASSES = ("model", "dataclass", "typed-dict")
_WRAPPERS = ("nullable", "default", "function-before", "function-after", "function-wrap", "definitions")
# Pydantic's lax mode would make each of these from a number.
_NOT_NUMBERS = ("bool", "date", "time", "datetime", "timedelta")
_TOLD_APART = ({"int", "float"}, {"int", "decimal"}, {"literal", "str"}, {"str"}, {"literal"})
_KINDS = {
    **dict.fromkeys(("int", "float", "decimal"), "number"),
    **dict.fromkeys(("list", "tuple", "set", "frozenset", "deque", "named-tuple"), "array"),
    **dict.fromkeys(("dict", *_CLASSES), "object"),
    "bool": "boolean",
    "none": "null",
}


class Shape:
    def __init__(self, hint: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(hint)

    def schema(self, mode: JsonSchemaMode) -> Json:
        return self._adapter.json_schema(mode=mode, schema_generator=_Schema)

    @cached_property
    def _core(self) -> Node:
        # Reading it builds a schema that was deferred.
        return dict(self._adapter.core_schema)

    @cached_property
    def dump(self) -> Callable[[Any], Any] | None:
        return dumper(self._core)

    def read(self, value: Json, **options: Any) -> Any:
        """Raises `ValidationError`. The contract has refused wrong JSON types already, so being lax coerces nothing."""
        return self._validator.validate_python(value, strict=False, **options)

    @cached_property
    def _validator(self) -> Any:
        written = self._core
        changed = rewrite(written, self._for_reading)
        return self._adapter.validator if changed == written else SchemaValidator(changed, _use_prebuilt=False)

    @cached_property
    def _definitions(self) -> dict[str, Node]:
        return {node["ref"]: node for node in nodes(self._core) if "ref" in node}

    def _options(self, node: Node, seen: tuple[str, ...] = ()) -> Iterator[Node]:
        """What a value may be here, behind references, validators and unions."""
        if (form := node["type"]) == "definition-ref":
            if (ref := node["schema_ref"]) not in seen:
                yield from self._options(self._definitions[ref], (*seen, ref))
        elif form == "union":
            for choice in node["choices"]:
                yield from self._options(choice[0] if isinstance(choice, tuple) else choice, seen)
        elif (form in _WRAPPERS and not encoding_of(node)) or node.get("root_model"):
            yield from self._options(node["schema"], seen)
        else:
            yield node

    def _for_reading(self, node: Node) -> Node:
        form = node["type"]
        if form == "bytes":
            return _after(read_bytes, node)
        if encoding_of(node):
            # It decodes base64 by itself.
            return node | {"schema": rewrite(node["schema"], lambda n: n["schema"] if _reads_bytes(n) else n)}
        if _is_secret(node):
            return _after(_not_the_mask, node)
        if any({type(m), type(getattr(m, "value", None))}.isdisjoint((str, int)) for m in _members(node)):
            return _after(partial(_member, _spellings(node, _spelt)), node)
        if form == "dict" and "keys_schema" in node:
            options = list(self._options(node["keys_schema"]))
            keys = [pair for option in options for pair in _spellings(option, _as_key)]
            if any(text != getattr(member, "value", member) for text, member in keys):
                return node | {"keys_schema": _after(partial(_member, keys), node["keys_schema"])}
        if form == "union":
            return self._union_for_reading(node)
        return _class_for_reading(node) if form in _CLASSES else node

    def _union_for_reading(self, node: Node) -> Node:
        forms = {option["type"] for option in self._options(node)}
        if forms & {"float", "decimal", "enum"}:
            node["choices"] = [
                _after(_no_number, choice) if isinstance(choice, dict) and choice["type"] in _NOT_NUMBERS else choice
                for choice in node["choices"]
            ]
        # Or `str` would take the text first.
        return _after(read_bytes, node) if "bytes" in forms else node

    def losses(self) -> list[str]:
        """Why a value of this type might not reach the next task equal, each with its place."""
        return list(dict.fromkeys(self._losses(self._core, "result", set())))

    def _losses(self, node: Node, path: str, seen: set[int]) -> Iterator[str]:
        options = list(self._options(node))
        if any(_alike(*pair) for pair in combinations(options, 2)):
            yield f"{path} has alternatives that JSON may not tell apart. Use one, or models with a discriminator"
        for option in options:
            # A type may contain itself.
            if id(option) in seen:
                continue
            seen.add(id(option))
            form = option["type"]
            if _is_secret(option.get("lax_schema", option)):
                yield f"{path} is a secret, which is stored as a mask. {SECRET_CURE}"
            elif form in ("generator", "json"):
                yield f"{path} is typed as {'Json' if form == 'json' else 'an iterable'}. Use a plain list or model"
            elif form in (*_CLASSES, "named-tuple"):
                yield from self._class_losses(option, path, seen)
            elif form == "dict":
                keys = list(self._options(option.get("keys_schema", {"type": "any"})))
                kinds = {found for key in keys for found in _kinds(key)}
                if kinds & {"array", "object"} or {"number", "string"} <= kinds:
                    yield f"{path} has keys that cannot be read back from text. Use keys of one simple type"
            inner = option.get("items_schema") or option.get("values_schema") or []
            for part in option["choices"].values() if form == "tagged-union" else ():
                yield from self._losses(part, path, seen)
            for part in inner if isinstance(inner, list) else [inner]:
                yield from self._losses(part, f"{path}[]", seen)

    def _class_losses(self, node: Node, path: str, seen: set[int]) -> Iterator[str]:
        if node.get("custom_init") and rewrite(node, self._for_reading) != node:
            yield f"{path} has its own __init__, which gets its fields as JSON. Use a validator instead"
        fields = _fields(node)
        read = {name: _read_as(name, field, node) for name, field in fields.items()}
        for name, field in fields.items():
            written = _written_as(name, field)
            if field.get("serialization_exclude"):
                yield f"{path}.{name} is excluded, so the next task gets its default or is refused"
            elif any([written] in paths for other, paths in read.items() if other != name):
                yield f"{path}.{name} is written under a name by which another field is read. Rename one"
            else:
                yield from self._losses(field["schema"], f"{path}.{written}", seen)


ANYTHING = Shape(Any)


def _after(step: Callable[[Any], Any], node: Node) -> Node:
    """The node, applied after `step`."""
    inner: Any = {key: part for key, part in node.items() if key != "ref"}
    return dict(core_schema.no_info_before_validator_function(step, inner, ref=node.get("ref")))


def _reads_bytes(node: Node) -> bool:
    return node["type"] == "function-before" and node["function"]["function"] is read_bytes


def _is_secret(node: Node) -> bool:
    return getattr(node.get("serialization", {}).get("function"), "__name__", "").startswith("_serialize_secret")


def _not_the_mask(value: object) -> object:
    if value == _MASK:
        raise PydanticCustomError("masked", f"this is the mask of a secret, as secrets are not stored. {SECRET_CURE}")
    return value


def _no_number(value: object) -> object:
    if type(value) in (int, Decimal):
        raise PydanticCustomError("number", "a number is not of this type")
    return value


def _members(node: Node) -> list[Any]:
    return list(node.get("members") or node.get("expected") or ())


def _spelt(member: object) -> Json:
    return decode(encode(Writer(sys.maxsize, 100).write(member)))


def _as_key(member: object) -> str:
    return Writer(sys.maxsize, 100).key(member)


def _spellings(node: Node, spell: Callable[[Any], Json]) -> list[tuple[Json, Any]]:
    """The members of an enum or a literal, each after what is written for it."""
    try:
        return [(spell(member), member) for member in _members(node)]
    except Unwritable:
        return []


def _member(spellings: list[tuple[Json, Any]], value: Json) -> Any:
    return next((member for written, member in spellings if same(written, value)), value)


def _holder(node: Node) -> Node:
    """The part of a class's schema that lists its fields."""
    while node["type"] in ("model", "dataclass", *_WRAPPERS) and not node.get("root_model"):
        node = node["schema"]
    return node


def _fields(node: Node) -> dict[str, Node]:
    fields = _holder(node).get("fields", {})
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def _written_as(name: str, field: Node) -> str:
    return str(field.get("serialization_alias", name))


def _read_as(name: str, field: Node, node: Node) -> list[list[str | int]]:
    alias = field.get("validation_alias", name) if node.get("config", {}).get("validate_by_alias", True) else name
    return [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]


def _only_written(node: Node) -> dict[str, str | None]:
    """The keys that a class writes and does not read, each with its field. A computed one has none."""
    fields = _fields(node)
    found: dict[str, str | None] = {
        computed.get("alias", computed["property_name"]): None for computed in _holder(node).get("computed_fields", ())
    }
    read = []
    for name, field in fields.items():
        if field.get("init", True):
            read += _read_as(name, field, node)
        if not field.get("serialization_exclude"):
            found[_written_as(name, field)] = name if field.get("init", True) else None
    return {key: name for key, name in found.items() if [key] not in read}


def _class_for_reading(node: Node) -> Node:
    extra, fields = _only_written(node), _fields(node)
    if any(extra.values()):
        also = {name: [[key]] for key, name in extra.items()}
        for name, field in fields.items():
            field["validation_alias"] = _read_as(name, field, node) + also.get(name, [])
        node["config"] = node.get("config", {}) | {"validate_by_alias": True}
    computed = {key for key, name in extra.items() if not name}
    return _after(partial(_without, computed), node) if computed else node


def _without(keys: set[str], value: object) -> object:
    return {key: item for key, item in value.items() if key not in keys} if isinstance(value, dict) else value


def _kinds(node: Node) -> set[str]:
    if members := _spellings(node, _spelt):
        return {kind(written) for written, _ in members}
    return {_KINDS.get(node["type"], "string")}


def _alike(one: Node, other: Node) -> bool:
    forms = {one["type"], other["type"]}
    if _kinds(one).isdisjoint(_kinds(other)) or forms in _TOLD_APART:
        return False
    if not forms <= set(_CLASSES):
        return not all(map(_stays_as_it_is, nodes([one, other])))
    first, second = _fields(one), _fields(other)
    for name in first.keys() & second.keys():
        tags = [_members(fields[name]["schema"].get("schema", fields[name]["schema"])) for fields in (first, second)]
        if all(tags) and not any(tag in tags[1] for tag in tags[0]):
            return False
    return _could_read(first, second) or _could_read(second, first)


def _stays_as_it_is(node: Node) -> bool:
    keys = node.get("keys_schema", {"type": "str"})["type"]
    return node["type"] in ("any", "bool", "int", "str", "nullable", "list", "dict") and keys in ("str", "any")


def _could_read(reader: dict[str, Node], writer: dict[str, Node]) -> bool:
    needed = {
        name for name, field in reader.items() if field["schema"]["type"] != "default" and field.get("required", True)
    }
    return needed <= writer.keys() <= reader.keys()


class _Schema(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        # Synedrix writes a decimal as a number with every digit, where pydantic would write text.
        return {"type": "number"} if self.mode == "serialization" else super().decimal_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        described = super().bytes_schema(schema)
        return described | ({"maxLength": written_length(schema["max_length"])} if "maxLength" in described else {})

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        names = self.resolve_ref_schema(described.get("propertyNames", {}))
        # Pydantic describes a key as if it could be a number.
        if names.get("type") != "string" and names.get("enum"):
            described["propertyNames"] = {"enum": [text for text, _ in _spellings({"members": names["enum"]}, _as_key)]}
        return described

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return self._taking_what_it_writes(schema, super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        return self._taking_what_it_writes(schema, super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return self._taking_what_it_writes(schema, super().typed_dict_schema(schema))

    def _taking_what_it_writes(self, node: Node, described: JsonSchemaValue) -> JsonSchemaValue:
        if self.mode == "serialization" or "properties" not in described:
            return described
        properties, required = described["properties"], described.get("required", [])
        for key, name in _only_written(node).items():
            if key in properties:
                continue
            if not name:
                properties[key] = {"readOnly": True}
                continue
            paths = _read_as(name, _fields(node)[name], node)
            usual = next((path[0] for path in paths if len(path) == 1), name)
            if usual in properties:
                properties[key] = properties[usual]
            if usual in required:
                required.remove(usual)
                described.setdefault("allOf", []).append({"if": {"required": [key]}, "else": {"required": [usual]}})
        return described
