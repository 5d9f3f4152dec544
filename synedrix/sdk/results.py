"""From what Python code returns to a value that can be stored."""

from synedrix.domain.errors import show_path
from synedrix.domain.values import Flaw, Json, decode, encode, flaws, is_json
from synedrix.domain.values.python import Unwritable, Writer
from synedrix.sdk.shapes import ANYTHING, Shape


class Unstorable(ValueError):
    """The text names the place and the cause, and never quotes the value."""


def storable(value: object, name: str, max_bytes: int, max_depth: int, shape: Shape = ANYTHING) -> Json:
    flaw: Flaw | None = None
    try:
        plain = shape.dump(value) if shape.dump else value
        if not is_json(plain, max_bytes, max_depth):
            plain = Writer(max_bytes, max_depth, mask_secrets=name != "input").write(plain)
            flaw = next(flaws(plain, max_bytes, max_depth), None)
        if not flaw:
            return decode(encode(plain))
    except Unwritable as error:
        flaw = error.flaw
    except Exception as error:
        flaw = Flaw((), f"it holds something that JSON cannot ({type(error).__name__})")
    raise Unstorable(f"{show_path((name, *flaw.path))}: {flaw.message}")
