"""From what Python code returns to a value that can be stored."""

from typing import Any

from pydantic import TypeAdapter

from synedrix.domain.errors import show_path
from synedrix.domain.values import Json, decode, encode, flaws

ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


class Unstorable(ValueError):
    """The text names the place and the cause, and never quotes the value."""


def storable(value: object, name: str, max_bytes: int, max_depth: int, shape: TypeAdapter[Any] = ANYTHING) -> Json:
    try:
        # Python mode, because JSON mode would turn decimals into text and NaN into null.
        plain = shape.dump_python(value, by_alias=True, warnings=False)
        flaw = next(flaws(plain, max_bytes, max_depth), None)
        if not flaw:
            return decode(encode(plain))
    except Exception as error:
        raise Unstorable(f"{name}: it holds something that JSON cannot ({type(error).__name__})") from None
    raise Unstorable(f"{show_path((name, *map(_step, flaw.path)))}: {flaw.message}")


def _step(part: object) -> str | int:
    return part if isinstance(part, str | int) else str(part)
