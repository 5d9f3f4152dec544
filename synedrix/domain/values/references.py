"""Templates: values with `$from`, `$concat` and `$literal` in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Final

from synedrix.domain.errors import Path, did_you_mean
from synedrix.domain.values import Json, brief, flaws, to_text
from synedrix.domain.values.effort import CHARACTERS, may_scan, remembered, spend

Lookup = Callable[[Path], Json]
Report = Callable[[Path, str], None]
MISSING: Final = object()
_OPERATORS = ("$from", "$concat", "$literal")


@dataclass(frozen=True, slots=True)
class Constant:
    value: Json


@dataclass(frozen=True, slots=True)
class Reference:
    path: Path
    at: Path
    default: "Template | None" = None
    # True with a default, and inside one: either side of an either/or may be the one without a value.
    lenient: bool = False


@dataclass(frozen=True, slots=True)
class Concat:
    parts: list["Template"]


Template = Constant | Reference | Concat | dict[str, "Template"] | list["Template"]


class NoValue(Exception):
    def __init__(self, path: Path) -> None:
        self.path = path


class TooLarge(Exception):
    pass


def trusted(at: Path, message: str) -> None:
    """The `Report` for text that was validated before it was stored."""
    raise ValueError(f"stored definition is not valid at {at}: {message}")


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def parse_path(value: Json, at: Path, report: Report) -> Path | None:
    parts = value.split(".") if isinstance(value, str) else value
    well_typed = isinstance(parts, list) and parts and all(type(part) in (str, int) for part in parts)
    # Only the list form can name an empty key.
    if well_typed and isinstance(parts[0], str) and (isinstance(value, list) or all(parts)):
        return tuple(parts)
    report(at, f"{brief(value)} is not a path. Write order.result.total, or [order, result, total].")
    return None


def descend(value: Json, parts: Path) -> Json:
    """What lies at a path inside a value, or `MISSING`."""
    for part in parts:
        if isinstance(value, dict):
            value = value.get(str(part), MISSING)
        elif isinstance(value, list) and (index := position(part)) is not None and index < len(value):
            value = value[index]
        else:
            return MISSING
    return value


def position(part: str | int) -> int | None:
    text = str(part)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def parse_template(value: Json, at: Path, report: Report, lenient: bool = False) -> Template:
    if isinstance(value, list):
        if not any(isinstance(item, (dict, list)) for item in value):
            return Constant(value)
        items = [parse_template(item, (*at, index), report, lenient) for index, item in enumerate(value)]
        constants = [item.value for item in items if isinstance(item, Constant)]
        return Constant(constants) if len(constants) == len(items) else items
    if not isinstance(value, dict):
        return Constant(value)
    for key in value:
        if key.startswith("$"):
            return _parse_operator(key, value, at, report, lenient)
    fields = {key: parse_template(item, (*at, key), report, lenient) for key, item in value.items()}
    plain = {key: item.value for key, item in fields.items() if isinstance(item, Constant)}
    return Constant(plain) if len(plain) == len(fields) else fields


def _parse_operator(operator: str, value: dict[str, Json], at: Path, report: Report, lenient: bool) -> Template:
    here, operand = (*at, operator), value[operator]
    allowed = {operator, "default"} if operator == "$from" else {operator}
    if operator not in _OPERATORS:
        hint = did_you_mean(operator, _OPERATORS) or " To pass such a key as data, wrap the mapping in $literal."
        report(here, f'unknown operator "{operator}".{hint}')
    elif stray := [key for key in value if key not in allowed]:
        report((*at, stray[0]), f'"{stray[0]}" cannot stand beside {operator}.{did_you_mean(stray[0], allowed)}')
    elif operator == "$literal":
        return Constant(operand)
    elif operator == "$concat":
        if isinstance(operand, list):
            return Concat([parse_template(part, (*here, n), report, lenient) for n, part in enumerate(operand)])
        report(here, "$concat takes a list")
    elif path := parse_path(operand, here, report):
        default = parse_template(value["default"], (*at, "default"), report, True) if "default" in value else None
        return Reference(path, here, default, lenient or default is not None)
    return Concat([])


def references(template: Template | None) -> Iterator[Reference]:
    if isinstance(template, Reference):
        yield template
        yield from references(template.default)
    elif isinstance(template, (Concat, dict, list)):
        parts = template.parts if isinstance(template, Concat) else template
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from references(part)


def text_of(value: Json, written: Template, room: int) -> str:
    """A filled-in template as JSON. Raises `TooLarge`."""
    if not builds(written):
        return remembered(to_text, value)
    # Measured first, as it may hold one large value many times over.
    if not may_scan(1):
        raise TooLarge
    fits = not any(flaw.past_limit for flaw in flaws(value, room, 400))
    text = to_text(value) if fits else ""
    if not (may_scan((len(text) if fits else room) // 8) and fits):
        raise TooLarge
    return text


def builds(template: Template | None) -> bool:
    """Whether it can make a new value, where others give one that is already there."""
    if isinstance(template, Reference):
        return builds(template.default)
    return isinstance(template, dict | list | Concat)


def resolve(template: Template, lookup: Lookup, max_text: int, absent: Json = MISSING) -> Json:
    """Fill a template in. A reference with no value gives `absent` if there is one, else raises `NoValue`."""
    room = max_text

    def fill(node: Template) -> Json:
        nonlocal room
        spend(2)
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, dict):
            return {key: fill(item) for key, item in node.items()}
        if isinstance(node, list):
            return [fill(item) for item in node]
        if isinstance(node, Concat):
            pieces = []
            for written in node.parts:
                part = fill(written)
                pieces.append(part if isinstance(part, str) else text_of(part, written, room))
                work = len(pieces[-1]) // CHARACTERS
                if (room := room - len(pieces[-1])) < 0 or not may_scan(work):
                    raise TooLarge
            return "".join(pieces)
        if (value := lookup(node.path)) is not MISSING:
            return value
        if node.default is not None:
            return fill(node.default)
        if absent is MISSING:
            raise NoValue(node.path)
        return absent

    return fill(template)
