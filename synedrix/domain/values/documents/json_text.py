"""JSON with exact numbers and no duplicate keys."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from synedrix.domain.errors import Path, Problem, Refused, refused, show_path
from synedrix.domain.limits import Limits
from synedrix.domain.values import TOO_MANY_DIGITS, Json, to_decimal

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{},\n]|[^\s"\[\]{},:]+')


def read_json(text: str, max_depth: int = Limits().max_value_depth) -> Json:
    repeated = False

    def mapping(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
        nonlocal repeated
        value = dict(pairs)
        repeated |= len(value) < len(pairs)
        return value

    try:
        # NaN and Infinity are let in here so that the storage check can refuse them with their path.
        value = json.loads(text, object_pairs_hook=mapping, parse_float=to_decimal, parse_constant=Decimal)
    except json.JSONDecodeError as error:
        hint = _hint(text, error.pos)
        message = f"not valid JSON: {error.msg} (column {error.colno}).{hint}"
        message = message if text.strip() else "the document is empty"
        raise refused("invalid_document", message, line=error.lineno) from None
    except RecursionError:
        raise refused("limit_exceeded", f"nested deeper than the limit of {max_depth}") from None
    except (ValueError, InvalidOperation):
        raise refused("limit_exceeded", TOO_MANY_DIGITS) from None
    if repeated:
        raise Refused([_first_repeat(text)])
    return value


def _hint(text: str, position: int) -> str:
    if text.startswith(("]", "}"), position) and text[:position].rstrip().endswith(","):
        return " Remove the comma before the closing bracket."
    if text.startswith(("/", "#"), position):
        return " JSON has no comments; YAML does."
    return " Remove the ``` lines." if text.startswith("```", position) else ""


def _first_repeat(text: str) -> Problem:
    first: dict[Path, int] = {}
    for path, line in json_lines(text):
        if path in first:
            message = f"duplicate key, first given on line {first[path]}"
            return Problem("invalid_document", message, show_path(path), line)
        first[path] = line
    return Problem("invalid_document", "duplicate key")


def json_lines(text: str) -> Iterator[tuple[Path, int]]:
    """The line of each key and list element in valid JSON. Only an error needs them, so this is a second pass."""
    line, opening = 1, False
    path: list[str | int] = []
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in "]}":
            path.pop()
            opening = False
        elif token == ",":
            opening = True
        else:
            if opening:
                path[-1] = path[-1] + 1 if isinstance(path[-1], int) else json.loads(token)
                yield tuple(path), line
            if opening := token in "[{":
                path.append(-1 if token == "[" else "")
