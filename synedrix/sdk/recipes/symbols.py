"""Stand-ins for values that exist only once a goal runs. What a plan cannot say of one is refused, with the cure."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from pydantic import BaseModel

from synedrix.domain.errors import Path, Refused
from synedrix.domain.values import Json, kind
from synedrix.domain.values.contracts import NoSuchPath
from synedrix.domain.values.references import MISSING, descend, dotted
from synedrix.sdk.recipes.faults import Place, fault
from synedrix.sdk.recipes.types import TEXT, Type
from synedrix.sources import configured_limits, to_json

COMPUTE = "Compute it in an @app.function, and call that here"
JOIN = 'Join text with flow.text("Order ", order.id)'
_BRANCH = "Write `with flow.when(condition):` or `when=condition`, and combine conditions in brackets with &, | and ~"
_LOOP = "Write flow.for_each(items, lambda item: …, max_items=N)"
_MEMBER = 'Write flow.condition(value, "in", values) or flow.condition(values, "contains", value)'
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
# `repr` must work for debuggers, so text that was made with it is found afterwards.
_MARK = "<symbolic "


@dataclass(eq=False)
class Origin:
    """The root of a path. It can be read only within its `scope`, or with none, anywhere."""

    name: str
    scope: object


def _refusing(what: str, cure: str) -> Callable[..., NoReturn]:
    def refuse(self: "Symbolic", *_: object, **__: object) -> NoReturn:
        raise fault(f"{self._shown()} has no value until a goal runs, so {what}. {cure}.")

    return refuse


def _comparing(op: str) -> Callable[[Any, object], Any]:
    return lambda self, other: comparison(self, op, other)


class Symbolic:
    """Every attribute of its own starts with an underscore, which leaves all other names to the user's fields."""

    def _shown(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{_MARK}{self._shown()}>"

    def __deepcopy__(self, memo: object) -> "Symbolic":
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            self[name] = value
        object.__setattr__(self, name, value)

    def __getitem__(self, key: Any) -> Any:
        raise fault(f"{self._shown()} has no fields. Read them of its parts, as in flow.either(a.total, b.total).")

    def __and__(self, other: object) -> "SymbolicCondition":
        return junction("all", self, other)

    def __or__(self, other: object) -> "SymbolicCondition":
        return junction("any", self, other)

    def __invert__(self) -> "SymbolicCondition":
        return SymbolicCondition("not", [condition_of(self)])

    __rand__, __ror__ = __and__, __or__
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_comparing, ("eq", "ne", "lt", "le", "gt", "ge"))
    __bool__ = _refusing("`if`, `while`, `and`, `or`, `not`, `in` and `a < b < c` cannot decide on it", _BRANCH)
    __iter__ = __reversed__ = _refusing("`for` and unpacking cannot go through it", _LOOP)
    __contains__ = _refusing("`in` cannot search it", _MEMBER)
    __str__ = __format__ = _refusing("it cannot go into an f-string or str()", JOIN)
    __add__ = __radd__ = _refusing("nothing can be added to it", f"{COMPUTE}. {JOIN}")
    __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __abs__ = _refusing("there is no arithmetic on it", COMPUTE)
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __round__ = __sub__
    __int__ = __float__ = __index__ = __len__ = __hash__ = _refusing("Python cannot count or look up with it", COMPUTE)
    __call__ = _refusing("it cannot be called as a method", COMPUTE)
    __setitem__ = __delitem__ = _refusing("it cannot be changed", COMPUTE)


class SymbolicValue(Symbolic):
    """What lies at a path. `default` is that of a field which may be left out."""

    def __init__(self, origin: Origin, path: Path, type: Type, default: Json = MISSING) -> None:
        self._origin, self._path, self._type, self._default = origin, path, type, default

    def _shown(self) -> str:
        return dotted((self._origin.name, *self._path))

    def __getitem__(self, key: Any) -> "SymbolicValue":
        if not (type(key) is str or (type(key) is int and key >= 0)):
            raise fault(f"a part of {self._shown()} is named by fixed text, or a position from 0. {COMPUTE}.")
        try:
            part = self._type.at(key)
        except NoSuchPath as error:
            cure = "" if "object" in self._type.kinds and not hasattr(dict, str(key)) else f" {COMPUTE}."
            raise fault(f"{self._shown()}.{key} never has a value: {error}{cure}", code="input_unavailable") from None
        # Where the field's default differs from that of what holds it, a plan cannot tell which applies.
        defaults = [d for d in (self._type.default_of(key), descend(self._default, (key,))) if d is not MISSING]
        default = defaults[0] if defaults and defaults[0] == defaults[-1] else MISSING
        return SymbolicValue(self._origin, (*self._path, key), part, default)


class SymbolicTemplate(Symbolic):
    """The first of its parts that has a value (`either`), or all of them joined (`text`)."""

    def __init__(self, op: str, parts: list[Any]) -> None:
        self._op, self._parts = op, parts

    def _shown(self) -> str:
        return f"flow.{self._op}(…)"


class SymbolicCondition(Symbolic):
    """The parts of `all`, `any` and `not` are conditions. Those of a comparison are its source, and perhaps a value."""

    def __init__(self, op: str, parts: list[Any]) -> None:
        self._op, self._parts = op, parts

    def _shown(self) -> str:
        first = self._parts[0]._shown()
        return first if isinstance(self._parts[0], SymbolicCondition) else f"the condition on {first}"


def comparison(source: object, op: str, *value: object) -> SymbolicCondition:
    if not isinstance(source, SymbolicValue) and value and isinstance(value[0], SymbolicValue) and op in _MIRRORED:
        source, op, value = value[0], _MIRRORED[op], (source,)
    if not isinstance(source, SymbolicValue):
        raise fault(f"a condition starts from a parameter, a task's result or a field of either. {COMPUTE}.")
    return SymbolicCondition(op, [source, *map(plain, value)])


def junction(op: str, *parts: object) -> SymbolicCondition:
    conditions = [condition_of(part) for part in parts]
    flat = [inner for part in conditions for inner in (part._parts if part._op == op else [part])]
    return conditions[0] if len(parts) == 1 else SymbolicCondition(op, flat)


def condition_of(given: object) -> SymbolicCondition:
    if isinstance(given, SymbolicCondition):
        return given
    if not isinstance(given, Symbolic):
        raise fault(
            f"this condition is a Python {type(given).__name__}, which no goal can change. Compare a symbolic value: "
            "write `== None` for `is None`, and bracket each side of & and |, as in (a > 1) & (b < 2)."
        )
    if type_of(given).kinds != {"boolean"}:
        raise fault(
            f"{given._shown()} is not declared a bool, so it is no condition by itself. "
            "Compare it, as in `== True` or `!= None`, and bracket each side of & and |."
        )
    return comparison(given, "eq", True)


def _members(value: object) -> Mapping[Any, Any] | list[Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        return {(fields[name].serialization_alias if name in fields else None) or name: part for name, part in value}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def _leaves(value: object, seen: set[int]) -> Iterator[object]:
    if (members := _members(value)) is None:
        yield value
    elif id(value) not in seen:
        seen.add(id(value))
        for member in members.values() if isinstance(members, Mapping) else members:
            yield from _leaves(member, seen)


def holds_symbol(value: object) -> bool:
    return any(isinstance(leaf, Symbolic) for leaf in _leaves(value, set()))


def plain(value: object, place: Place | None = None) -> Any:
    """A copy in JSON's types, with symbolic values left in their places."""
    if isinstance(value, SymbolicCondition):
        raise fault(f"a condition is not a value, and goes only in `when` and `until`. {COMPUTE}.", place)
    if isinstance(value, Symbolic):
        return value
    if holds_symbol(value) and (members := _members(value)):
        if isinstance(members, list):
            return [plain(member, place) for member in members]
        keys = plain(dict.fromkeys(members), place)
        return {key: plain(member, place) for key, member in zip(keys, members.values(), strict=True)}
    try:
        written = to_json(value, configured_limits())
    except Refused as refusal:
        raise fault(f"this cannot be written into a plan: {refusal}", place) from None
    if any(isinstance(leaf, str) and _MARK in leaf for leaf in _leaves(written, set())):
        raise fault(f"this text was made from a value that does not exist until a goal runs. {JOIN}.", place)
    return written


def type_of(value: Any) -> Type:
    """Of what `plain` gives."""
    if isinstance(value, SymbolicValue):
        return value._type
    if isinstance(value, SymbolicTemplate):
        if value._op == "text":
            return TEXT
        kinds = [type_of(part).kinds for part in value._parts]
        return Type.of({"type": sorted(frozenset().union(*kinds))})
    if isinstance(value, dict):
        return Type.record({key: type_of(part) for key, part in value.items()})
    whole = Type.of({"type": kind(value)})
    if not isinstance(value, list):
        return whole
    return replace(whole, parts={index: type_of(part) for index, part in enumerate(value)})
