"""What the input of `core.wait` must be, beyond what its contract can say."""

from collections.abc import Collection

from pydantic import AwareDatetime, TypeAdapter, ValidationError

from synedrix.domain.errors import Path
from synedrix.domain.values import Json
from synedrix.domain.values.forms import Findings

_TIME = TypeAdapter(AwareDatetime)


def check_wait(known: Json, later: Collection[Path], at: Path, findings: Findings) -> None:
    """`later` has the places whose values are not known yet."""
    if not isinstance(known, dict):
        return
    given = [name for name in ("seconds", "until") if known.get(name) is not None]
    # A misspelt key is reported by the contract.
    if len(given) == 2 or not (given or later or known.keys() - {"seconds", "until"}):
        findings.error("input_unavailable", at, '"core.wait" needs either seconds or until, and not both')
    elif isinstance(until := known.get("until"), str) and not _is_a_time(until):
        message = "until must be a time with its offset, such as 2030-01-31T09:00:00Z, in the years 1970 to 9000"
        findings.error("input_unavailable", (*at, "until"), message)


def _is_a_time(text: str) -> bool:
    try:
        return 1970 <= _TIME.validate_python(text).year <= 9000
    except ValidationError:
        return False
