"""Describing what is public, and finding what a later description breaks.

A description maps a place, such as `commands > run > --input`, to its facts:

| Fact | Is |
|---|---|
| `required` | Callers must give it |
| `position` | Callers may give it at this position |
| `called` | How it is used: plainly, awaited or iterated |
| `always` | An answer always has it |
| `takes`, `gives` | Closed sets, of `values` or of JSON `types`, in what is sent and in what is answered |
"""

import dataclasses
import inspect
import typing
from importlib import import_module
from importlib.util import find_spec
from itertools import accumulate

from pydantic import BaseModel

from tests.released import internals

MODULES = ("synedrix", "synedrix.agents", "synedrix.flow", "synedrix.testing")
WITHIN = " > "


def breaks(old, new):
    """What would stop a program that was written against `old`."""
    found = []
    gone = old.keys() - new.keys()
    for place in sorted(old.keys() | new.keys()):
        above = list(accumulate(place.split(WITHIN)[:-1], lambda *parts: WITHIN.join(parts)))
        if place in gone:
            found += [f"{place}: is gone"] if gone.isdisjoint(above) else []
        elif place in old:
            found += [f"{place}: {change}" for change in _changes(old[place], new[place])]
        elif new[place].get("required") and above[-1] in old:
            found.append(f"{place}: is new and required")
    return found


def _changes(old, new):
    if new.get("required") and not old.get("required"):
        yield "is now required"
    if old.get("always") and not new.get("always"):
        yield "may now be absent"
    for fact in ("position", "called"):
        if fact in old and old[fact] != new.get(fact):
            yield f"{fact} was {old[fact]}, and is {new.get(fact)}"
    for kind, before in old.get("gives", {}).items():
        if (after := new.get("gives", {}).get(kind)) is None:
            yield f"now gives any {kind}"
        elif added := [each for each in after if each not in before]:
            yield f"now also gives {added}"
    for kind, after in new.get("takes", {}).items():
        if (before := old.get("takes", {}).get(kind)) is None:
            yield f"now takes only {after}"
        elif removed := [each for each in before if each not in after]:
            yield f"no longer takes {removed}"


def _flat(entries):
    return {WITHIN.join(place): facts for place, facts in entries}


# Python, commands and settings


def describe_package():
    entries = [*_command(("commands",), internals.commands()), *_settings(internals.Settings)]
    # An older release has fewer of them.
    for module in map(import_module, filter(find_spec, MODULES)):
        entries += [each for name in module.__all__ for each in _object((module.__name__, name), getattr(module, name))]
    entries += [(("fixtures", name), {}) for name in ("run_plan", "synedrix_stack") if hasattr(internals.plugin, name)]
    return _flat([*entries, *_callable(("fixtures", "run_plan", "call"), internals.PlanRunner.__call__, bound=True)])


def describe_object(name, thing):
    return _flat(_object((name,), thing))


def _object(place, thing):
    if inspect.isfunction(thing):
        yield from _callable(place, thing)
        return
    yield place, {}
    if not inspect.isclass(thing):
        return
    for base in thing.__mro__[1:]:
        if issubclass(base, BaseException):
            yield (*place, f"is a {base.__name__}"), {}
    if dataclasses.is_dataclass(thing):
        yield from (((*place, name), {}) for name in _fields(thing) if not name.startswith("_"))
    for name, member in _own_members(thing).items():
        if inspect.isfunction(member):
            yield from _callable((*place, name), member, bound=True)
        else:
            yield (*place, name), {}


def _own(cls):
    """A library's base class changes with the library, which is not ours to promise."""
    return [base for base in reversed(cls.__mro__) if base.__module__.startswith(("synedrix", "tests"))]


def _own_members(cls):
    return {
        name: member
        for base in _own(cls)
        for name, member in vars(base).items()
        if name in ("__init__", "__aenter__", "__aexit__") or not name.startswith(("_", "model_"))
    }


def _callable(place, function, bound=False):
    awaited, iterated = inspect.iscoroutinefunction(function), inspect.isasyncgenfunction(function)
    yield place, {"called": "awaited" if awaited else "iterated" if iterated else "plainly"}
    signature = inspect.signature(function)
    for position, each in enumerate(list(signature.parameters.values())[bound:]):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield (*place, "*" if each.kind == each.VAR_POSITIONAL else "**"), {}
        else:
            facts = {"required": each.default is each.empty}
            yield (*place, each.name), facts | ({} if each.kind == each.KEYWORD_ONLY else {"position": position})
    if awaited or iterated:
        yield from _returned((*place, "returns"), signature.return_annotation, ())


def _returned(place, hint, seen):
    """The fields, at any depth, of what a call to the server returns."""
    if typing.get_origin(hint) or not inspect.isclass(hint):
        for argument in typing.get_args(hint):
            yield from _returned(place, argument, seen)
    elif hint not in seen:
        for name, inner in _fields(hint).items():
            yield (*place, name), {}
            yield from _returned((*place, name), inner, (*seen, hint))
        # The two shortcuts that the docs name.
        yield from (((*place, name), {}) for name in ("status", "task") if hasattr(hint, name))


def _fields(cls):
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    return {each.name: each.type for each in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}


def describe_commands(command):
    return _flat(_command(("commands",), command))


def _command(place, command):
    yield place, {}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    hints = inspect.get_annotations(command.callback) if command.callback else {}
    for each in command.params:
        facts = {"required": each.required} | _choices(hints.get(each.name))
        if each in arguments:
            yield (*place, f"argument {arguments.index(each) + 1}"), facts
        elif not each.hidden:
            yield from (((*place, flag), facts) for flag in [*each.opts, *each.secondary_opts])
    for name, below in getattr(command, "commands", {}).items():
        yield from _command((*place, name), below)


def _choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return {"takes": {"values": sorted(typing.get_args(hint))}}
    inner = [each for each in typing.get_args(hint) if each is not type(None)]
    return _choices(inner[0]) if len(inner) == 1 or typing.get_origin(hint) is typing.Annotated else {}


def describe_settings(settings):
    return _flat(_settings(settings))


def _settings(settings):
    yield ("settings",), {}
    for name, field in settings.model_fields.items():
        facts = {"required": field.is_required()} | _choices(field.annotation)
        yield ("settings", (settings.model_config["env_prefix"] + name).upper()), facts


# HTTP


def describe_routes(openapi):
    return _flat(_routes(openapi))


def _routes(openapi):
    schemas = openapi["components"]["schemas"]
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = (f"{method.upper()} {path}",)
            yield route, {}
            for each in operation.get("parameters", ()):
                facts = {"required": each.get("required", False)}
                yield from _value((*route, f"{each['in']} {each['name']}"), [each["schema"]], "takes", facts, schemas)
            body = operation.get("requestBody", {})
            for media, content in body.get("content", {}).items():
                facts = {"required": body.get("required", False) and media == "application/json"}
                yield from _value((*route, f"body {media}"), [content["schema"]], "takes", facts, schemas)
            for status, response in operation["responses"].items():
                yield (*route, status), {}
                for media, content in response.get("content", {}).items():
                    yield from _value((*route, status, media), [content.get("schema", {})], "gives", {}, schemas)


def _alternatives(given, schemas, seen):
    """Schemas with their references and unions opened, and the names followed. One that holds itself is opened once."""
    opened, names = [], set()
    for schema in given:
        if name := schema.get("$ref", "").rpartition("/")[2]:
            inner = [{"type": "object"} if name in seen else schemas[name]]
        else:
            # Beside properties, a union only says which of them must be given.
            inner = None if "properties" in schema else schema.get("anyOf") or schema.get("oneOf")
        below, followed = _alternatives(inner, schemas, seen) if inner else ([schema], set())
        opened += below
        names |= followed | {name} - {""}
    return opened, names


def _value(place, given, direction, facts, schemas, seen=frozenset()):
    choices, names = _alternatives(given, schemas, seen)
    closed = {}
    if all("type" in each for each in choices):
        types = {each["type"] for each in choices}
        closed["types"] = sorted(types | {"integer"} if "number" in types else types)
    listed = [
        each.get("enum") or ("const" in each and [each["const"]]) for each in choices if each.get("type") != "null"
    ]
    if listed and all(listed):
        closed["values"] = sorted({value for values in listed for value in values}, key=str)
    yield place, facts | {direction: closed}

    def below(name, inner, facts):
        return _value((*place, name), inner, direction, facts, schemas, seen | names)

    objects = [each for each in choices if "properties" in each]
    for name in {name for each in objects for name in each["properties"]}:
        everywhere = all(name in each.get("required", ()) for each in objects)
        inner = [each["properties"][name] for each in objects if name in each["properties"]]
        yield from below(name, inner, {"required" if direction == "takes" else "always": everywhere})
    for keyword, name in (("items", "[]"), ("additionalProperties", "{}")):
        if inner := [each[keyword] for each in choices if isinstance(each.get(keyword), dict)]:
            yield from below(name, inner, {})
